"""A member's out-of-fold answers for the regions that the finder marked."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionboard.errors import DataError
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.maps import MapSource
from lesionboard.members.base import Fitted, Member
from lesionboard.members.features import engine_for
from lesionboard.members.finder import Marked
from lesionboard.members.job import Fold, Job
from lesionboard.members.maps import Maps, StoredMaps
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.running import report_progress
from lesionboard.tasks.task import Task

# Up to this many cases, one task takes every fold, so that a frozen network is compiled once.
CASES_IN_ONE_TASK = 700


def found_tasks(
    member: Member, own: Job, every: Job, by_fold: Sequence[list[Task]], finders: Sequence[Task]
) -> list[Task]:
    """`by_fold` holds the bags that learnt from the job `own`, and `every` has all the cases."""
    assert every.maps is not None
    features = member.features(own.without_folds(), own.folds[0])
    a_case = sum(shard.seconds for each in features for shard in each.shards) / len(own.cases)
    maps = every.maps.shards if isinstance(member, Maps) else []
    folds = [list(each) for each in zip(every.folds, by_fold, finders, strict=True)]
    groups = [folds] if len(every.cases) <= CASES_IN_ONE_TASK else [[fold] for fold in folds]
    seconds = 1 + a_case * len(every.cases) / len(groups)
    return [every.task(_predict, g, maps, seconds=seconds, accelerated=True) for g in groups]


def read_found(tasks: Sequence[Task]) -> dict[int, np.ndarray]:
    """For each case, (its marks, the member's classes)."""
    pairs = (p for task in tasks for p in json.loads((task.folder / "found.json").read_bytes()))
    return {case: np.array(shares) for case, shares in pairs}


def _predict(
    work: Workspace, out: Path, folds: list[tuple[Fold, list[Path], Path]], maps: list[Path]
) -> None:
    found, total = [], sum(len(fold.held) for fold, _, _ in folds)
    for fold, bags, finder in folds:
        replicas, marks = [Fitted.read(bag).replica for bag in bags], Marked.read(finder).marks
        source = max(replicas[0].sources, key=lambda source: source.runs_network)
        engine = engine_for(work, source)
        stored = (
            StoredMaps(source.network, maps) if maps and isinstance(source, MapSource) else None
        )
        for index, case in zip(fold.held.tolist(), fold.held_cases, strict=True):
            scan = work.load_alone(case)
            inputs = stored.inputs(case, scan, engine) if stored else Inputs(scan, engine)
            lesions = [inputs.of(mark.on(scan)) for mark in marks[index]]
            try:
                shares = [np.mean([r.predict(each) for r in replicas], axis=0) for each in lesions]
            except DataError as error:
                raise DataError(f"{case.path}: {error}") from error
            found.append((index, np.array(shares).tolist()))
            report_progress(1 / total)
    (out / "found.json").write_text(json.dumps(found))
