"""Out-of-fold answers for the smaller lesions of a case. Members learn from its largest."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionboard.inference.engine import Engine, native_precision
from lesionboard.inference.sources.base import Inputs
from lesionboard.members.base import Fitted
from lesionboard.members.job import Fold, Job
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.task import Task


def other_findings_tasks(job: Job, by_fold: Sequence[list[Task]]) -> list[Task]:
    """A task for each fold with a multi-lesion case. `by_fold` holds a member's bags."""
    return [
        job.task(_predict, bags, fold, seconds=1)
        for fold, bags in zip(job.folds, by_fold, strict=True)
        if any(case.findings > 1 for case in fold.held_cases)
    ]


def read_other_findings(tasks: Sequence[Task]) -> dict[int, list[list[float]]]:
    return dict(
        pair for task in tasks for pair in json.loads((task.folder / "others.json").read_bytes())
    )


def _predict(work: Workspace, out: Path, bags: list[Path], fold: Fold) -> None:
    replicas, engine = (
        [Fitted.read(bag).replica for bag in bags],
        Engine(work.blobs, native_precision()),
    )
    found = []
    for index, case in zip(fold.held.tolist(), fold.held_cases, strict=True):
        if case.findings > 1:
            each = [Inputs(scan, engine) for scan in work.load(case).others]
            shares = [
                np.mean([r.predict(inputs) for r in replicas], axis=0).tolist() for inputs in each
            ]
            found.append((index, shares))
    (out / "others.json").write_text(json.dumps(found))
