"""A member's out-of-fold answers for the regions that the finder marked."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

from lesionboard.data.case import Case, Scan
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs, Source
from lesionboard.inference.sources.maps import MapSource
from lesionboard.inference.sources.predictor import Replica, side_by_side
from lesionboard.members.base import Fitted, Member
from lesionboard.members.features import engine_for, naming, read_source
from lesionboard.members.finder import Marked
from lesionboard.members.job import Fold, Job
from lesionboard.members.maps import Maps, StoredMaps
from lesionboard.members.rows import Rows, write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.running import report_progress
from lesionboard.tasks.task import Task

# Up to this many cases, one task takes every fold, so that a frozen network is compiled once.
CASES_IN_ONE_TASK = 700
HEAD_MS = 3


@dataclass(frozen=True)
class FoundTasks:
    passes: tuple[Task, ...] = ()  # of a source over the marks, shared by the members that read it
    answers: tuple[Task, ...] = ()

    def read(self) -> dict[int, np.ndarray]:
        """For each case, (its marks, the member's classes)."""
        files = (task.folder / "found.json" for task in self.answers)
        return {c: np.array(p) for file in files for c, p in json.loads(file.read_bytes())}


def found_tasks(
    member: Member, own: Job, every: Job, by_fold: Sequence[list[Task]], finders: Sequence[Task]
) -> FoundTasks:
    """`by_fold` holds the bags that learnt from the job `own`, and `every` has all the cases."""
    assert every.maps is not None
    maps = every.maps.shards if isinstance(member, Maps) else []
    numbers = range(len(every.folds))
    groups = [list(numbers)] if len(every.cases) <= CASES_IN_ONE_TASK else [[n] for n in numbers]
    features = [member.in_fold(f).features(own.without_folds(), f) for f in own.folds]
    passes, answers = [], []
    for group in groups:
        stored: dict[int, list[list[Task]]] = {n: [] for n in group}
        for each in {f.source.key: f for n in group for f in features[n]}.values():
            using = [n for n in group if each.source.key in (f.source.key for f in features[n])]
            folds = [[every.folds[n], finders[n]] for n in using]
            a_case = sum(shard.seconds for shard in each.shards) / len(own.cases)
            seconds = 1 + a_case * sum(len(every.folds[n].held) for n in using)
            passes.append(
                every.task(_extract, each.source, folds, maps, seconds=seconds, accelerated=True)
            )
            for n in using:
                stored[n].append([each.source, passes[-1]])
        work = [[every.folds[n], finders[n], by_fold[n], stored[n]] for n in group]
        seconds = 0.3 + HEAD_MS * sum(len(every.folds[n].held) for n in group) / 1000
        answers.append(every.task(_predict, work, seconds=seconds))
    return FoundTasks(tuple(passes), tuple(answers))


def _marked_cases(
    work: Workspace, fold: Fold, finder: Path, start: Callable[[Case, Scan], Inputs]
) -> Iterator[tuple[int, Case, list[Inputs]]]:
    """Each held-out case, with the inputs of its marks."""
    marks = Marked.read(finder).marks
    for index, case in zip(fold.held.tolist(), fold.held_cases, strict=True):
        inputs = start(case, scan := work.load_alone(case))
        yield index, case, [inputs.of(mark.on(scan)) for mark in marks[index]]


def _extract(
    work: Workspace, out: Path, origin: Path, folds: list[tuple[Fold, Path]], maps: list[Path]
) -> None:
    source, total = read_source(origin), sum(len(fold.held) for fold, _ in folds)
    engine = engine_for(work, source)
    stored = StoredMaps(source.network, maps) if maps and isinstance(source, MapSource) else None

    def start(case: Case, scan: Scan) -> Inputs:
        return stored.inputs(case, scan, engine) if stored else Inputs(scan, engine)

    def each_mark(fold: Fold, finder: Path) -> Iterator[np.ndarray]:
        for _, case, lesions in _marked_cases(work, fold, finder, start):
            with naming(case):
                rows = [inputs.features(source) for inputs in lesions]
            yield from rows
            report_progress(1 / total)

    for fold, finder in folds:
        write_rows(out, each_mark(fold, finder), str(fold.number))


def _predict(
    work: Workspace, out: Path, folds: list[tuple[Fold, Path, list[Path], list[list[Path]]]]
) -> None:
    found = [answer for each in folds for answer in _answers(work, *each)]
    (out / "found.json").write_text(json.dumps(found))


def _answers(
    work: Workspace, fold: Fold, finder: Path, bags: list[Path], stored: list[list[Path]]
) -> Iterator[tuple[int, list[list[float]]]]:
    """A source that is not `stored`, such as a further bag's network, runs here."""
    replicas = [Fitted.read(bag).replica for bag in bags]
    engine = engine_for(work, max(replicas[0].sources, key=lambda source: source.runs_network))
    tables = {read_source(origin): Rows([rows], str(fold.number)) for origin, rows in stored}
    if all(source in tables for replica in replicas for source in replica.sources):
        yield from _from_stored(replicas, tables, fold, Marked.read(finder), engine)
        return
    mark = 0
    for index, case, lesions in _marked_cases(work, fold, finder, lambda _, s: Inputs(s, engine)):
        for inputs in lesions:
            for source, table in tables.items():
                inputs.once(source, partial(table.case, mark))  # so `features` finds them
            mark += 1
        with naming(case):
            shares = [np.mean([r.predict(each) for r in replicas], axis=0) for each in lesions]
        yield index, np.array(shares).tolist()


def _from_stored(
    replicas: list[Replica], tables: dict[Source, Rows], fold: Fold, marked: Marked, engine: Engine
) -> Iterator[tuple[int, list[list[float]]]]:
    """Needs no scan, which may be large."""

    def predict(replica: Replica, mark: int) -> np.ndarray:
        features = side_by_side([tables[source].case(mark) for source in replica.sources])
        return replica.from_features(features, engine)

    numbers = count()
    for index in fold.held.tolist():
        marks = islice(numbers, len(marked.marks[index]))
        yield index, [np.mean([predict(r, m) for r in replicas], axis=0).tolist() for m in marks]
