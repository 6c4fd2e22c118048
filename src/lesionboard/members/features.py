"""Tasks that prepare a source and run it once over the cases."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from lesionboard.data.case import Case
from lesionboard.errors import DataError
from lesionboard.features.source import Inputs, Source
from lesionboard.members.job import Job, Shard
from lesionboard.members.rows import write_rows
from lesionboard.members.running import has_card, report_progress, worker_threads
from lesionboard.members.tasks import Task, Workspace
from lesionboard.networks.engine import Engine, native_precision

_SOURCE: TypeAdapter[Source] = TypeAdapter(Source)


@dataclass(frozen=True)
class Features:
    source: Task  # whose folder holds source.json
    shards: list[Task]
    width: int  # roughly, for estimates
    rows_per_case: int = 1


def write_source(work: Workspace, out: Path, source: Source) -> None:
    (out / "source.json").write_bytes(_SOURCE.dump_json(source))


def read_source(folder: Path) -> Source:
    return _SOURCE.validate_json((folder / "source.json").read_bytes())


@lru_cache(maxsize=1)
def engine_for(work: Workspace, source: Source) -> Engine:
    """Kept for the source's next shard, and no longer."""
    if source.kind != "network":
        return Engine(work.blobs)
    # Importing torch takes seconds, so it waits until there may be a device for it.
    if has_card() or sys.platform == "darwin":
        from lesionboard.networks.device import TorchEngine, best_device

        if best_device().type != "cpu":
            return TorchEngine(work.blobs)
    return Engine(work.blobs, native_precision(), worker_threads())


def each_case(work: Workspace, source: Source, cases: Sequence[Case]) -> Iterator[Inputs]:
    for case in cases:
        inputs = Inputs(work.scans.load(case), engine_for(work, source))
        if source.kind != "shape":
            try:
                inputs.view(source.view)
            except DataError as error:
                raise DataError(f"{case.path}: {error}") from error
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
    """`source` is a ready one, or the task that makes one. `ms` is for each of a case's rows."""
    if not isinstance(source, Task):
        source = job.task(write_source, source, seconds=0)
    return Features(
        source,
        job.per_shard(_extract, source, ms=1 + ms * rows, accelerated=accelerated),
        width,
        rows,
    )
