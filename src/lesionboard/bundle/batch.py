"""A model over many cases."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.bundle.model import Model, Prediction
from lesionboard.data.case import Case, Entry, Scan
from lesionboard.data.decode import read_entry
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.data.table import write_table
from lesionboard.errors import DataError
from lesionboard.evaluation.summary import Cohort
from lesionboard.files import atomic
from lesionboard.runtime import Progress, in_threads, quietly


def read(entry: Entry) -> Scan:
    return read_entry(entry)[0]


def predict_each(
    model: Model,
    entries: Sequence[Any],
    load: Callable[[Any], Scan] = read,
    progress: Progress = quietly,
) -> Iterator[Prediction | Problem]:
    engine = model.engine.for_many(len(entries))

    def one(entry: Entry) -> Prediction | Problem:
        try:
            return model.classify(model.inputs(load(entry), engine))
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
    results = list(predict_each(model, cases, load, progress))
    raise_fatal([result for result in results if isinstance(result, Problem)])
    return [result for result in results if isinstance(result, Prediction)]


def as_array(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


def trust_scores(cohort: Cohort, predictions: Sequence[Prediction]) -> dict[str, float]:
    """How the prediction sets, the flag and the operating point did on these cases."""
    truths = [cohort.classes[label] for label in cohort.labels]
    values: dict[str, list[Any]] = {
        "coverage": [
            truth in p.prediction_set for truth, p in zip(truths, predictions, strict=True)
        ],
        "set_size": [len(p.prediction_set) for p in predictions],
        "out_of_distribution": [p.out_of_distribution for p in predictions],
        "threshold_sensitivity": [],
        "threshold_specificity": [],
    }
    for truth, prediction in zip(truths, predictions, strict=True):
        if prediction.above_threshold is not None:
            positive = truth == cohort.positive
            name = "threshold_sensitivity" if positive else "threshold_specificity"
            values[name].append(prediction.above_threshold == positive)
    return {name: float(np.mean(each)) for name, each in values.items() if each}


def write_predictions(
    model: Model, entries: Sequence[Entry], out: Path, progress: Progress = quietly
) -> None:
    """One row a case, in order. A case that fails keeps its row, and the error comes at the end."""
    columns = list(model.warm_up().row())
    last_of = {entry.finding: index for index, entry in enumerate(entries) if entry.finding}
    of_lesion = (
        ["lesion_prediction", *(f"lesion_p_{name}" for name in model.classes)] if last_of else []
    )
    problems: list[Problem] = []

    def rows() -> Iterator[list[Any]]:
        # Rows wait only until every lesion among them has had its last view.
        waiting: list[tuple[Entry, dict[str, Any]]] = []
        views: dict[Any, list[list[float]]] = {}
        complete_at = 0
        for index, result in enumerate(predict_each(model, entries, progress=progress)):
            entry = entries[index]
            if isinstance(result, Problem):
                problems.append(result)
                waiting.append((entry, {"error": result.message}))
            else:
                waiting.append((entry, result.row()))
                views.setdefault(entry.finding, []).append(list(result.probabilities.values()))
            complete_at = max(complete_at, last_of[entry.finding] if entry.finding else index)
            if index < complete_at:
                continue
            means = {finding: np.mean(each, axis=0) for finding, each in views.items() if finding}
            for held, row in waiting:
                if held.finding and (mean := means.get(held.finding)) is not None:
                    row.update(
                        zip(of_lesion, [model.classes[mean.argmax()], *mean.tolist()], strict=True)
                    )
                yield [held.image, *map(row.get, [*columns, *of_lesion, "error"])]
            waiting, views = [], {}

    with atomic(out) as scratch:
        write_table(scratch, ["image", *columns, *of_lesion, "error"], rows())
    raise_fatal(problems)
