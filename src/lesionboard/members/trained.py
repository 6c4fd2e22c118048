"""A member's tasks, and what they add up to once they have run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from lesionboard.blobs import Blobs
from lesionboard.inference.manifest import Way
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.members.base import Fitted, Member
from lesionboard.members.curves import epoch_metrics
from lesionboard.members.job import Fold, Job
from lesionboard.spec import Spec, fingerprint
from lesionboard.tasks.running import seconds_taken
from lesionboard.tasks.task import Task, with_needs

HEAD_MS = 0.1
MS_PER_HEAD_BYTE = 1e-6


class Answers(Spec):
    """A member's out-of-fold probabilities in one way."""

    out_of_fold: str = ""  # the blob of each case's first lesion; absent in version 0.1.0
    other_findings: dict[int, list[list[float]]] = {}  # by training case, its further lesions

    @classmethod
    def of(cls, by_case: Mapping[int, np.ndarray], blobs: Blobs) -> Answers:
        """From each case's (lesions, classes)."""
        first = np.array([by_case[case][0] for case in range(len(by_case))])
        shares = first / first.sum(axis=1, keepdims=True)
        return Answers(
            out_of_fold=blobs.put(safetensors.numpy.save({"probabilities": shares})),
            other_findings={c: p[1:].tolist() for c, p in sorted(by_case.items()) if len(p) > 1},
        )

    def probabilities(self, blobs: Blobs) -> np.ndarray:
        """Out of fold, as (training cases, classes)."""
        return safetensors.numpy.load(blobs.get(self.out_of_fold))["probabilities"]


class Trained(Answers):
    """Its own answers are for the regions as they were supplied."""

    predictor: Predictor
    histories: list[list[dict[str, float]]]  # for each fold, a record of each epoch
    costs: dict[str, float]  # estimated milliseconds to serve, by piece of work
    fit_seconds: float  # of one core, with the extraction of its features
    fingerprint: str = ""
    consistency: float | None = None
    alone: Answers | None = None

    def answers(self, way: Way) -> Answers:
        return self.alone if way == "alone" and self.alone else self


@dataclass(frozen=True)
class Schedule:
    by_fold: list[list[Task]]  # a task for each bag
    final: list[Task]

    @classmethod
    def of(cls, member: Member, job: Job, refit: bool) -> Schedule:
        def bags(fold: Fold) -> list[Task]:
            own = member.in_fold(fold)
            return [own.fit(job.without_folds(), fold, bag) for bag in range(own.bags)]

        by_fold = list(map(bags, job.folds))
        if refit:
            return cls(by_fold, bags(job.all_cases))
        return cls(by_fold, [task for tasks in by_fold for task in tasks])

    @property
    def tasks(self) -> list[Task]:
        return list(
            dict.fromkeys([*(task for tasks in self.by_fold for task in tasks), *self.final])
        )

    def out_of_fold(self, job: Job) -> np.ndarray:
        """(the job's cases, its classes)."""
        shares = np.zeros((len(job.cases), job.all_cases.classes))
        for fold, tasks in zip(job.folds, self.by_fold, strict=True):
            shares[fold.held] = np.mean([Fitted.read(t.folder).held_out for t in tasks], axis=0)
        return shares

    def collect(self, name: str, job: Job) -> Trained:
        shares = self.out_of_fold(job)
        replicas = tuple(Fitted.read(task.folder).replica for task in self.final)
        accuracy = float((shares.argmax(axis=1) == job.all_cases.labels).mean())
        predictor = Predictor(name=name, replicas=replicas, accuracy=accuracy)
        return Trained(
            **dict(Answers.of(dict(enumerate(shares[:, None])), job.work.blobs)),
            predictor=predictor,
            histories=[
                _history(tasks[0], job, fold)
                for fold, tasks in zip(job.folds, self.by_fold, strict=True)
            ],
            costs=_serving_costs(predictor, job),
            fit_seconds=sum(map(seconds_taken, with_needs(self.tasks, skip_done=False))),
            fingerprint=fingerprint_of(self.tasks),
        )


def fingerprint_of(tasks: list[Task]) -> str:
    return fingerprint([task.key for task in tasks])


def _history(task: Task, job: Job, fold: Fold) -> list[dict[str, float]]:
    fitted = Fitted.read(task.folder)
    watched = fitted.watched or [[]] * len(fitted.history)
    return [epoch_metrics(*pair, job, fold) for pair in zip(fitted.history, watched, strict=True)]


def _serving_costs(predictor: Predictor, job: Job) -> dict[str, float]:
    costs = {}
    for replica in predictor.replicas:
        head_bytes = (job.work.blobs.folder / replica.head).stat().st_size
        costs[replica.head] = HEAD_MS + MS_PER_HEAD_BYTE * head_bytes
        for source in replica.sources:
            costs |= source.serving_costs(job.sizes)
    return costs
