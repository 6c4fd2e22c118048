"""Things other than the lesion that a model can see, and that predict the label by themselves."""

from collections.abc import Iterator, Sequence

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.headers import describes_acquisition, gives_image_size
from lesionboard.data.listing import Problem

FOLDS = 5
BINS = 8
MIN_GAIN = 0.1  # the margin of balanced accuracy over chance
MIN_Z = 2.5
PRIOR_CASES = 2  # that pull a small stratum's mix of classes toward the whole set's
MOST_REPEATS, MOST_GROWTH = 8, 2  # of one case, and of the whole set


Strata = dict[str, np.ndarray]  # for each thing that may be a shortcut, each case's level of it


def _codings(cases: Sequence[Case]) -> dict[str, list[list[str]]]:
    """For each thing that a model could see, one or more ways to write it down."""
    codings: dict[str, list[list[str]]] = {
        "image size": [
            [f"{case.width} x {case.height}" for case in cases],
            [str(case.width * case.height) for case in cases],
        ],
        "use of calipers": [[str(case.calipers) for case in cases]],
        "data set": [[case.dataset for case in cases]],
        "pixel spacing": [[str(case.spacing[1]) if case.spacing else "" for case in cases]],
    }
    for column in dict.fromkeys(name for case in cases for name in case.attributes):
        if describes_acquisition(column):
            name = "image size" if gives_image_size(column) else f"column {column!r}"
            values = [case.attributes.get(column, "") for case in cases]
            codings.setdefault(name, []).append(values)
    return codings


def find_shortcuts(cases: Sequence[Case]) -> Iterator[Problem]:
    labels, people = _numbered(cases)
    if (classes := len(set(labels))) < 2:
        return
    for name, codings in _codings(cases).items():
        score = max(_balanced_accuracy(_levels(each), labels, people % FOLDS) for each in codings)
        if score - 1 / classes > _least_gain(labels, people, MIN_Z):
            yield Problem(
                "shortcut",
                f"{name[0].upper()}{name[1:]} alone predicts the label (balanced accuracy "
                f"{score:.2f}, chance {1 / classes:.2f}): a model may learn that instead of the lesion",
            )


def _least_gain(labels: np.ndarray, people: np.ndarray, errors: float) -> float:
    patients = np.array([len(np.unique(people[labels == label])) for label in set(labels)])
    chance = 1 / len(patients)
    return max(MIN_GAIN, errors * chance * np.sqrt((chance * (1 - chance) / patients).sum()))


def strata_of(cases: Sequence[Case]) -> Strata:
    """Only equal values make a stratum. A size that differs from image to image follows the lesion's."""
    levels = {n: np.unique(own[0], return_inverse=True)[1] for n, own in _codings(cases).items()}
    return {name: own for name, own in levels.items() if own.any()}


def telling(
    strata: Strata, labels: np.ndarray, people: np.ndarray, errors: float = MIN_Z
) -> Strata:
    """Those that predict the label by this many standard errors, strongest first."""
    labels, people = (np.unique(each, return_inverse=True)[1] for each in (labels, people))
    if not (strata and labels.any()):
        return {}
    least = 1 / len(set(labels)) + _least_gain(labels, people, errors)
    scores = {name: _balanced_accuracy(own, labels, people % FOLDS) for name, own in strata.items()}
    return {n: strata[n] for n in sorted(scores, key=lambda n: -scores[n]) if scores[n] > least}


def balancing_repeats(strata: Strata, labels: np.ndarray, people: np.ndarray) -> np.ndarray:
    """How often to count each case, for classes to be about as common in every telling stratum."""
    weights, overall = np.ones(len(labels)), np.bincount(labels) / len(labels)
    for levels in telling(strata, labels, people).values():
        counts = np.tile(PRIOR_CASES * overall, (levels.max() + 1, 1))
        np.add.at(counts, (levels, labels), weights)
        weights *= overall[labels] * counts.sum(axis=1)[levels] / counts[levels, labels]
        # Each class keeps its total, or strata of one class would only feed the commonest.
        weights *= (overall * len(labels))[labels] / np.bincount(labels, weights)[labels]
    # No case is dropped, so the rare ones are repeated.
    repeats = np.clip(weights / np.quantile(weights, 0.1), 1, MOST_REPEATS)
    spare = min(1, (MOST_GROWTH - 1) * len(labels) / max((repeats - 1).sum(), 1))
    return np.rint(1 + spare * (repeats - 1)).astype(int)


def accuracy_from_column(cells: list[str], cases: Sequence[Case]) -> float:
    """Balanced, on held-out patients."""
    labels, people = _numbered(cases)
    codings = (_levels(cells, bins) for bins in (BINS, 3 * BINS))
    return max(_balanced_accuracy(levels, labels, people % FOLDS) for levels in codings)


def _numbered(cases: Sequence[Case]) -> list[np.ndarray]:
    """The cases' labels, and their patients."""
    columns = [case.label or "" for case in cases], [case.person for case in cases]
    return [np.unique(column, return_inverse=True)[1] for column in columns]


def _levels(values: list[str], bins: int = BINS) -> np.ndarray:
    distinct, levels = np.unique(values, return_inverse=True)
    try:
        numbers = np.array([float(value.replace(",", ".") or "-inf") for value in distinct])[levels]
    except ValueError:
        return levels
    if len(distinct) <= bins:
        return levels
    edges = np.quantile(numbers, np.linspace(0, 1, bins + 1)[1:-1], method="lower")
    return np.searchsorted(edges, numbers)


def _balanced_accuracy(levels: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    """The balanced accuracy of predicting the class from the level alone, on held-out patients."""
    right = np.zeros(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        table = np.zeros((levels.max() + 1, labels.max() + 1))
        np.add.at(table, (levels[~held], labels[~held]), 1)
        table /= np.maximum(table.sum(axis=0), 1)
        best = table == table.max(axis=1, keepdims=True)
        right[held] = (best / best.sum(axis=1, keepdims=True))[levels[held], labels[held]]
    return float((np.bincount(labels, right) / np.bincount(labels)).mean())
