"""A model over many cases."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from lesionboard.data.case import Entry, Scan
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import read_entry
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.people import MOST_VIEWS, is_placeholder, names_a_side, unclear_side
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.inference.found_masks import write_found_mask
from lesionboard.inference.model import Model, Prediction
from lesionboard.inference.seen import Seen
from lesionboard.runtime import Progress, in_threads, quietly

HEADER_ID = "header id"  # kept with a row, and never written


def read(entry: Entry) -> Scan:
    return read_entry(entry)[0]


def for_model(model: Model, entry: Entry) -> Entry:
    """The entry as this model reads it: a finder chooses the frames that nothing else does."""
    return replace(entry, search_frames=model.manifest.finder is not None)


def file_name(number: int, entry: Entry) -> str:
    """For a picture of a case. Numbered, since one image may hold several lesions."""
    stem = re.sub(r"[^\w.-]", "_", PureWindowsPath(entry.image).stem)[:80]
    return f"{number:04d}-{stem}.png"


def as_array(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


def write_predictions(
    model: Model,
    entries: Sequence[Entry],
    out: Path,
    progress: Progress = quietly,
    masks: Path | None = None,
) -> None:
    """One row a case, in order. A case that fails keeps its row, and the error comes at the end."""
    columns = [*model.warm_up().row(), "trained_on", *["found_mask"] * bool(masks)]
    seen = Seen(model.engine.blobs.get(model.manifest.seen))
    last_of = {entry.lesion_key: index for index, entry in enumerate(entries) if entry.lesion_key}
    of_lesion = (
        ["lesion_prediction", *(f"lesion_p_{name}" for name in model.classes)] if last_of else []
    )
    problems: list[Problem] = []

    engine = model.engine.for_many(len(entries))

    def answer(index: int) -> dict[str, Any] | Problem:
        entry = entries[index]
        try:
            scan, stack = read_entry(for_model(model, entry))
            lesion, prediction = model.most_suspicious(model.inputs(scan, engine))
        except DataError as error:
            return unusable(entry.image, error)
        row = prediction.row() | {"trained_on": seen.holds(signature(lesion.scan.pixels))}
        row[HEADER_ID] = None if is_placeholder(stack.patient or "") else stack.patient
        path = masks and masks / file_name(index + 1, entry)
        if path and write_found_mask(path, lesion.scan, prediction):
            # Like any path in a sheet, it is relative to the sheet.
            row["found_mask"] = Path(os.path.relpath(path, out.parent)).as_posix()
        return row

    def rows() -> Iterator[list[Any]]:
        # Rows are buffered only until every view of their lesions has been predicted.
        waiting: list[tuple[Entry, dict[str, Any]]] = []
        complete_at = 0
        for index, result in enumerate(in_threads(answer, range(len(entries)))):
            progress(index + 1, len(entries))
            entry = entries[index]
            if isinstance(result, Problem):
                problems.append(result)
                waiting.append((entry, {"error": result.message}))
            else:
                waiting.append((entry, result))
            complete_at = max(complete_at, last_of[entry.lesion_key] if entry.lesion_key else index)
            if index < complete_at:
                continue
            for views in _views_of_lesions(waiting, problems):
                shares = np.mean([[row[f"p_{name}"] for name in model.classes] for row in views], 0)
                cut_offs = [row["threshold"] for row in views if "threshold" in row]
                prediction = model.decide(shares, float(np.mean(cut_offs)) if cut_offs else None)
                for row in views:
                    row.update(zip(of_lesion, [prediction, *shares.tolist()], strict=True))
            for held, row in waiting:
                yield [held.image, *map(row.get, [*columns, *of_lesion, "error"])]
            waiting = []

    with atomic(out) as scratch:
        write_table(scratch, ["image", *columns, *of_lesion, "error"], rows())
    raise_fatal(problems)


def _views_of_lesions(
    rows: list[tuple[Entry, dict[str, Any]]], problems: list[Problem]
) -> Iterator[list[dict[str, Any]]]:
    """The answered rows of each lesion. A name such as LEFT or 1 is a lesion only within a patient."""
    by_name = defaultdict(list)
    for entry, row in rows:
        if entry.lesion_key and "error" not in row:
            by_name[entry.lesion_key].append(row)
    for (patient, name), views in by_name.items():
        by_id = defaultdict(list)
        for row in views:
            by_id[row[HEADER_ID]].append(row)
        if patient or not (names_a_side(name) or len(by_id) > MOST_VIEWS):
            yield views
            continue
        if message := unclear_side(name, len(by_id.get(None, []))):
            problems.append(Problem("unusable", message, fatal=True))
            del by_id[None]
        yield from by_id.values()
