"""A model over many cases."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from lesionboard.data.case import Entry, Scan
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import read_entry
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.inference.found_masks import write_found_mask
from lesionboard.inference.model import Model, Prediction
from lesionboard.inference.seen import Seen
from lesionboard.runtime import Progress, in_threads, quietly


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
            lesion, prediction = model.most_suspicious(
                model.inputs(read(for_model(model, entry)), engine)
            )
        except DataError as error:
            return unusable(entry.image, error)
        row = prediction.row() | {"trained_on": seen.holds(signature(lesion.scan.pixels))}
        path = masks and masks / file_name(index + 1, entry)
        if path and write_found_mask(path, lesion.scan, prediction):
            # Like any path in a sheet, it is relative to the sheet.
            row["found_mask"] = Path(os.path.relpath(path, out.parent)).as_posix()
        return row

    def rows() -> Iterator[list[Any]]:
        # Rows are buffered only until every view of their lesions has been predicted.
        waiting: list[tuple[Entry, dict[str, Any]]] = []
        views: dict[Any, list[list[float]]] = {}
        complete_at = 0
        for index, result in enumerate(in_threads(answer, range(len(entries)))):
            progress(index + 1, len(entries))
            entry = entries[index]
            if isinstance(result, Problem):
                problems.append(result)
                waiting.append((entry, {"error": result.message}))
            else:
                waiting.append((entry, result))
                shares = [result[f"p_{name}"] for name in model.classes]
                views.setdefault(entry.lesion_key, []).append(
                    [result.get("threshold", np.nan), *shares]
                )
            complete_at = max(complete_at, last_of[entry.lesion_key] if entry.lesion_key else index)
            if index < complete_at:
                continue
            means = {finding: np.mean(each, axis=0) for finding, each in views.items() if finding}
            for held, row in waiting:
                if held.lesion_key and (mean := means.get(held.lesion_key)) is not None:
                    cut_off, *shares = mean.tolist()
                    prediction = model.decide(mean[1:], None if np.isnan(cut_off) else cut_off)
                    row.update(zip(of_lesion, [prediction, *shares], strict=True))
                yield [held.image, *map(row.get, [*columns, *of_lesion, "error"])]
            waiting, views = [], {}

    with atomic(out) as scratch:
        write_table(scratch, ["image", *columns, *of_lesion, "error"], rows())
    raise_fatal(problems)
