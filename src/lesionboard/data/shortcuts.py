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


def find_shortcuts(cases: Sequence[Case]) -> Iterator[Problem]:
    labels, people = _numbered(cases)
    if (classes := len(set(labels))) < 2:
        return
    candidates: dict[str, list[list[str]]] = {
        "image size": [
            [f"{case.width} x {case.height}" for case in cases],
            [str(case.width * case.height) for case in cases],
        ],
        "data set": [[case.dataset for case in cases]],
        "pixel spacing": [[str(case.spacing[1]) if case.spacing else "" for case in cases]],
    }
    for column in dict.fromkeys(name for case in cases for name in case.attributes):
        if describes_acquisition(column):
            name = "image size" if gives_image_size(column) else f"column {column!r}"
            values = [case.attributes.get(column, "") for case in cases]
            candidates.setdefault(name, []).append(values)

    chance = 1 / classes
    patients = np.array([len(np.unique(people[labels == label])) for label in range(classes)])
    error = np.sqrt((chance * (1 - chance) / patients).sum()) / classes
    for name, codings in candidates.items():
        score = max(_balanced_accuracy(_levels(each), labels, people % FOLDS) for each in codings)
        if score - chance > max(MIN_GAIN, MIN_Z * error):
            yield Problem(
                "shortcut",
                f"{name[0].upper()}{name[1:]} alone predicts the label (balanced accuracy "
                f"{score:.2f}, chance "
                f"{chance:.2f}): a model may learn that instead of the lesion",
            )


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
