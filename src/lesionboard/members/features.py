"""Tasks that prepare a source and run it once over the cases."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lesionboard.data.case import Case
from lesionboard.errors import DataError
from lesionboard.inference.engine import Engine, native_precision
from lesionboard.inference.sources.base import Inputs, Source
from lesionboard.inference.sources.kinds import parse_source
from lesionboard.members.job import Job, Shard
from lesionboard.members.rows import write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.hardware import has_gpu
from lesionboard.tasks.running import report_progress, worker_threads
from lesionboard.tasks.task import Task


@dataclass(frozen=True)
class Features:
    source: Task  # whose folder holds source.json
    shards: list[Task]
    width: int  # roughly, for estimates
    rows_per_case: int = 1


def write_source(work: Workspace, out: Path, source: Source) -> None:
    (out / "source.json").write_text(source.model_dump_json(), encoding="utf-8")


def read_source(folder: Path) -> Source:
    return parse_source(json.loads((folder / "source.json").read_bytes()))


@lru_cache(maxsize=1)
def engine_for(work: Workspace, source: Source) -> Engine:
    """An engine for the source, cached only until another source is used."""
    if not source.runs_network:
        return Engine(work.blobs)
    # Importing torch takes seconds, so it waits until there may be a device for it.
    if has_gpu() or sys.platform == "darwin":
        from lesionboard.learners.networks.device import TorchEngine, best_device

        if best_device().type != "cpu":
            return TorchEngine(work.blobs)
    return Engine(work.blobs, native_precision(), worker_threads())


@contextmanager
def naming(case: Case) -> Iterator[None]:
    """Put the case's file before any error about its data."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{case.path}: {error}") from error


def each_case(work: Workspace, source: Source, cases: Sequence[Case]) -> Iterator[Inputs]:
    for case in cases:
        inputs = Inputs(work.load(case), engine_for(work, source))
        with naming(case):
            for view in source.views:
                inputs.view(view)
        yield inputs
        report_progress(1 / len(cases))


def _extract(work: Workspace, out: Path, origin: Path, shard: Shard) -> None:
    source = read_source(origin)
    write_rows(out, (inputs.features(source) for inputs in each_case(work, source, shard.cases)))


def extracted(
    job: Job,
    source: Task | Source,
    *,
    ms: float,
    width: int,
    rows: int = 1,
    accelerated: bool = False,
) -> Features:
    """The features of every case, computed once for all folds.

    Parameters
    ----------
    job : Job
        As given to `Member.features`.
    source : Source or Task
        A feature source, or the task that fits one.
    ms : float
        Rough milliseconds for each of a case's inputs, for the plan's estimate.
    width : int
        The rough number of features, likewise.
    rows : int, default=1
        The most inputs that a case has, such as sliding patches.
    accelerated : bool, default=False
        Whether the source uses a GPU where there is one.

    Returns
    -------
    Features

    Examples
    --------
    >>> class Outline(HeadMember):
    ...     def features(self, job, fold):
    ...         return [extracted(job, ShapeSource(), ms=2, width=12)]
    """
    if not isinstance(source, Task):
        source = job.task(write_source, source, seconds=0)
    return Features(
        source,
        job.per_shard(_extract, source, ms=1 + ms * rows, accelerated=accelerated),
        width,
        rows,
    )
