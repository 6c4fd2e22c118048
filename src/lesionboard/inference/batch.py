"""A model over many cases."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from lesionboard.data.case import Entry, Scan
from lesionboard.data.clinical import Facts
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import LastFile, read_entry
from lesionboard.data.formats.base import Stack
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.people import Row, examinations, is_placeholder
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.inference.answers import Examination, Prediction, Verdict
from lesionboard.inference.engine import Engine
from lesionboard.inference.found_masks import write_found_mask
from lesionboard.inference.model import Model
from lesionboard.inference.seen import Seen
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import Progress, counted, in_threads, quietly


def reader() -> Callable[[Entry], Scan]:
    """For one batch of entries."""
    last = LastFile()
    return lambda entry: read_entry(entry, last)[0]


def for_model(model: Model, entry: Entry) -> Entry:
    """The entry as this model reads it: a finder chooses the frames that nothing else does."""
    return replace(entry, search_frames=model.manifest.finder is not None)


def file_name(number: int, entry: Entry) -> str:
    """For a picture of a case. Numbered, since one image may hold several lesions."""
    stem = re.sub(r"[^\w.-]", "_", PureWindowsPath(entry.image).stem)[:80]
    return f"{number:04d}-{stem}.png"


def as_array(predictions: Sequence[Verdict]) -> np.ndarray:
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


class Answered(NamedTuple):
    prediction: Prediction
    header_id: str | None
    cells: dict[str, Any]  # what is written of it


def header_id(stack: Stack) -> str | None:
    return None if is_placeholder(stack.patient or "") else stack.patient


def answer_entry(
    model: Model, entry: Entry, engine: Engine, last: LastFile
) -> tuple[Inputs, Answered]:
    """Also gives the inputs of the lesion that was answered for."""
    scan, stack = read_entry(for_model(model, entry), last)
    lesion, prediction = model.most_suspicious(model.inputs(scan, engine), Facts.of(entry))
    return lesion, Answered(prediction, header_id(stack), {})


def with_examinations[R](
    model: Model, entries: Sequence[Entry], results: Iterable[R], problems: list[Problem]
) -> Iterator[tuple[R, Examination | None]]:
    """The results in order. Each is held back only until every view of its lesion has come."""
    last_of = {entry.lesion_key: index for index, entry in enumerate(entries) if entry.lesion_key}
    waiting: list[tuple[Entry, R]] = []
    complete_at = 0
    for index, (entry, result) in enumerate(zip(entries, results, strict=True)):
        waiting.append((entry, result))
        problems += [result] if isinstance(result, Problem) else []
        complete_at = max(complete_at, last_of[entry.lesion_key] if entry.lesion_key else index)
        if index < complete_at:
            continue
        answered = {at: r for at, (_, r) in enumerate(waiting) if isinstance(r, Answered)}
        rows = [
            Row(own.lesion_key, r.prediction.evidence.view, r.header_id)
            if isinstance(r, Answered)
            else Row(None)
            for own, r in waiting
        ]
        groups, doubts = examinations(rows)
        problems += [Problem("unusable", message, fatal=True) for message in doubts]
        examined: dict[int, Examination] = {}
        for group in groups:
            examined |= dict.fromkeys(group, model.combine([answered[i].prediction for i in group]))
        yield from ((held, examined.get(at)) for at, (_, held) in enumerate(waiting))
        waiting = []


def write_predictions(
    model: Model,
    entries: Sequence[Entry],
    out: Path,
    progress: Progress = quietly,
    masks: Path | None = None,
) -> None:
    """One row a case, in order. A case that fails keeps its row, and the error comes at the end."""
    sample = model.warm_up()
    columns = [*sample.row(), "trained_on", *["found_mask"] * bool(masks)]
    if any(entry.lesion_key for entry in entries):
        columns += model.combine([sample]).row()
    columns.append("error")
    seen = Seen(model.engine.blobs.get(model.manifest.seen))
    engine, last, problems = model.engine.for_many(len(entries)), LastFile(), list[Problem]()

    def answer(index: int) -> Answered | Problem:
        entry = entries[index]
        try:
            lesion, answered = answer_entry(model, entry, engine, last)
        except DataError as error:
            return unusable(entry.image, error)
        row, prediction = answered.cells, answered.prediction
        row |= prediction.row() | {"trained_on": seen.holds(signature(lesion.scan.pixels))}
        path = masks and masks / file_name(index + 1, entry)
        if path and write_found_mask(path, lesion.scan, prediction):
            # Like any path in a sheet, it is relative to the sheet.
            row["found_mask"] = Path(os.path.relpath(path, out.parent)).as_posix()
        return answered

    def rows() -> Iterator[list[Any]]:
        results = counted(in_threads(answer, range(len(entries))), len(entries), progress)
        examined = with_examinations(model, entries, results, problems)
        for entry, (result, examination) in zip(entries, examined, strict=True):
            row = {"error": result.message} if isinstance(result, Problem) else result.cells
            row |= examination.row() if examination else {}
            yield [entry.image, *map(row.get, columns)]

    with atomic(out) as scratch:
        write_table(scratch, ["image", *columns], rows())
    raise_fatal(problems)
