"""A model over many cases."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lesionboard.data.case import Case, Entry, Scan
from lesionboard.data.copies.signatures import signature
from lesionboard.data.decode import read_entry
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.files import atomic
from lesionboard.inference.model import Model, Prediction
from lesionboard.inference.seen import Seen
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import Progress, in_threads, quietly

T = TypeVar("T")


def read(entry: Entry) -> Scan:
    return read_entry(entry)[0]


def answer_each(
    model: Model,
    answer: Callable[[Inputs], T],
    entries: Sequence[Any],
    load: Callable[[Any], Scan] = read,
    progress: Progress = quietly,
) -> Iterator[T | Problem]:
    engine = model.engine.for_many(len(entries))

    def one(entry: Entry) -> T | Problem:
        try:
            return answer(model.inputs(load(entry), engine))
        except DataError as error:
            return unusable(entry.image, error)

    for done, result in enumerate(in_threads(one, entries), 1):
        progress(done, len(entries))
        yield result


def predict_all(
    model: Model,
    cases: Sequence[Case],
    load: Callable[[Any], Scan] = read,
    progress: Progress = quietly,
) -> list[Prediction]:
    results = list(answer_each(model, model.classify, cases, load, progress))
    raise_fatal([result for result in results if isinstance(result, Problem)])
    return [result for result in results if isinstance(result, Prediction)]


def as_array(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


def write_predictions(
    model: Model, entries: Sequence[Entry], out: Path, progress: Progress = quietly
) -> None:
    """One row a case, in order. A case that fails keeps its row, and the error comes at the end."""
    columns = [*model.warm_up().row(), "trained_on"]
    seen = Seen(model.engine.blobs.get(model.manifest.seen))
    last_of = {entry.lesion_key: index for index, entry in enumerate(entries) if entry.lesion_key}
    of_lesion = (
        ["lesion_prediction", *(f"lesion_p_{name}" for name in model.classes)] if last_of else []
    )
    problems: list[Problem] = []

    def answer(inputs: Inputs) -> dict[str, Any]:
        trained_on = seen.holds(signature(inputs.scan.pixels))
        return model.classify(inputs).row() | {"trained_on": trained_on}

    def rows() -> Iterator[list[Any]]:
        # Rows are buffered only until every view of their lesions has been predicted.
        waiting: list[tuple[Entry, dict[str, Any]]] = []
        views: dict[Any, list[list[float]]] = {}
        complete_at = 0
        for index, result in enumerate(answer_each(model, answer, entries, progress=progress)):
            entry = entries[index]
            if isinstance(result, Problem):
                problems.append(result)
                waiting.append((entry, {"error": result.message}))
            else:
                waiting.append((entry, result))
                shares = [result[f"p_{name}"] for name in model.classes]
                views.setdefault(entry.lesion_key, []).append(shares)
            complete_at = max(complete_at, last_of[entry.lesion_key] if entry.lesion_key else index)
            if index < complete_at:
                continue
            means = {finding: np.mean(each, axis=0) for finding, each in views.items() if finding}
            for held, row in waiting:
                if held.lesion_key and (mean := means.get(held.lesion_key)) is not None:
                    row.update(zip(of_lesion, [model.decide(mean), *mean.tolist()], strict=True))
                yield [held.image, *map(row.get, [*columns, *of_lesion, "error"])]
            waiting, views = [], {}

    with atomic(out) as scratch:
        write_table(scratch, ["image", *columns, *of_lesion, "error"], rows())
    raise_fatal(problems)
