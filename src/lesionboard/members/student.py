"""A frozen network whose head learns an ensemble's outputs in place of the labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import PrivateAttr

from lesionboard.inference.sources.predictor import Replica
from lesionboard.inference.steps.operations import log
from lesionboard.inference.steps.step import chain
from lesionboard.members.base import Fitted
from lesionboard.members.features import each_case, read_source
from lesionboard.members.head import fit_scaler
from lesionboard.members.job import Fold, Job, Shard
from lesionboard.members.network import read_network
from lesionboard.members.rows import Rows, write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.members.zones import POOLING_MS, Zones
from lesionboard.runtime import collector_paused
from lesionboard.spec import fingerprint
from lesionboard.tasks.task import Keyed, Task

TURNS = 8  # mirrored and turned copies to learn from. Only the first is served


@dataclass(frozen=True, eq=False)
class Lessons(Keyed):
    probabilities: np.ndarray  # the teacher's, as (a fold's training cases, classes)


class Student(Zones):
    # By a case's key, (folds, classes): what the teacher says when it has not seen that fold.
    _taught: Mapping[str, np.ndarray] = PrivateAttr({})

    def taught(self, answers: Mapping[str, np.ndarray]) -> Student:
        student = self.model_copy()
        student._taught = answers
        return student

    def fit(self, job: Job, fold: Fold, bag: int) -> Task:
        answers = np.array([self._taught[job.cases[i].key][fold.number] for i in fold.training])
        source, ms = self.source(job), TURNS * (POOLING_MS + self.network_ms(job))
        turned = job.per_shard(_turn, source, ms=ms, accelerated=True)
        lessons = Lessons(fingerprint(answers.tolist()), answers)
        return job.task(_fit, source, turned, fold, lessons, seconds=1 + len(answers) / 200)


def _turn(work: Workspace, out: Path, origin: Path, shard: Shard) -> None:
    """For each slice of each case, (turns, features)."""
    source = read_network(origin).model_copy(update={"orientations": TURNS})
    each = (
        np.concatenate([source.by_orientation(own) for own in inputs.slices], axis=1).swapaxes(0, 1)
        for inputs in each_case(work, source, shard.cases)
    )
    write_rows(out, each)


def _fit(
    work: Workspace, out: Path, origin: Path, shards: list[Path], fold: Fold, lessons: Lessons
) -> None:
    with collector_paused():
        from lesionboard.learners.ridge import CalibratedRidge

    rows = Rows(shards)
    chosen = np.repeat(np.arange(len(fold.training)), fold.repeats)
    blocks = [np.concatenate(rows.case(case)) for case in fold.training[chosen]]
    chosen, x = np.repeat(chosen, [len(block) for block in blocks]), np.concatenate(blocks)
    del blocks
    scaler, scores = fit_scaler(x), log(lessons.probabilities[chosen])
    ridge = CalibratedRidge(copies=TURNS).fit(
        scaler(x),
        fold.labels[chosen],
        fold.groups[chosen],
        targets=scores - scores.mean(axis=1, keepdims=True),
    )
    head = chain(scaler, ridge.to_step())
    replica = Replica(sources=(read_source(origin),), head=work.blobs.put(head.to_bytes()))
    held_out = [head(rows.case(case)[:, 0]).mean(axis=0).tolist() for case in fold.held]
    Fitted(replica=replica, held_out=held_out).write(out)
