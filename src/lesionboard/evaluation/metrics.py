"""Scores, each computed for many weightings of the cases at once, as the bootstrap needs."""

import re
from collections.abc import Sequence

import numpy as np

from lesionboard.errors import ParamsError, suggestion
from lesionboard.portable.operations import log

CALIBRATION_BINS = 10
RATES = ("precision", "npv", "sensitivity", "specificity", "f1")
POSITIVE_NAMES = re.compile(r"malign(ant|ancy)?|cancer(ous)?|positive|abnormal|anomaly|tumou?r|hcc")


def infer_positive(classes: Sequence[str]) -> str | None:
    """Only where one of two names leaves no doubt."""
    named = [name for name in classes if POSITIVE_NAMES.fullmatch(name.casefold())]
    return named[0] if len(classes) == 2 and len(named) == 1 else None


def choose_positive(classes: Sequence[str], named: str | None) -> str | None:
    if named is None:
        return infer_positive(classes)
    for name in classes:
        if name.casefold() == named.casefold():
            return name
    raise ParamsError(f"The positive class {named!r} is not a class: {suggestion(named, classes)}")


def confusion(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Rows are true classes, columns predicted ones."""
    classes = probabilities.shape[1]
    cells = labels * classes + probabilities.argmax(axis=1)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def outcomes(matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each class's true positives, false positives, false negatives and true negatives."""
    tp = np.diagonal(matrix, axis1=-2, axis2=-1)
    fp, fn = matrix.sum(axis=-2) - tp, matrix.sum(axis=-1) - tp
    return tp, fp, fn, matrix.sum(axis=(-2, -1))[..., None] - tp - fp - fn


def rate_counts(
    tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The numerator and denominator of each rate."""
    return {
        "precision": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "f1": (2 * tp, 2 * tp + fp + fn),
    }


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def _mean_where(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return _divide((np.nan_to_num(values) * counted).sum(axis=-1), counted.sum(axis=-1))


def one_against_rest_auc(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each row of `weights`. Ties count a half."""
    order = np.argsort(scores[~positive])
    negatives = scores[~positive][order]
    below = np.zeros((len(weights), len(order) + 1))
    np.cumsum(weights[:, np.flatnonzero(~positive)[order]], axis=1, out=below[:, 1:])
    left, right = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    own = weights[:, positive]
    return _divide(
        (own * (below[:, left] + below[:, right])).sum(axis=1) / 2, own.sum(axis=1) * below[:, -1]
    )


def weighted_scores(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Scores as (weightings,) and, under `class_` names, as (weightings, classes). Undefined is NaN."""
    classes = probabilities.shape[1]
    predicted, truth = probabilities.argmax(axis=1), np.eye(classes)[labels]
    cells = labels * classes + predicted
    matrix = np.array([np.bincount(cells, row, classes**2) for row in weights]).reshape(
        -1, classes, classes
    )
    total, present = weights.sum(axis=1), matrix.sum(axis=2) > 0
    per_class = {name: _divide(*pair) for name, pair in rate_counts(*outcomes(matrix)).items()}
    per_class["auc"] = np.column_stack(
        [one_against_rest_auc(labels == c, probabilities[:, c], weights) for c in range(classes)]
    )
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.eye(CALIBRATION_BINS)[bins] * ((predicted == labels) - confidence)[:, None]
    # With two classes, the usual Brier score counts one of them.
    squared = ((probabilities - truth) ** 2).sum(axis=1) / (2 if classes == 2 else 1)
    return {
        "auc": _mean_where(per_class["auc"], ~np.isnan(per_class["auc"])),
        "accuracy": weights @ (predicted == labels) / total,
        "balanced_accuracy": _mean_where(per_class["sensitivity"], present),
        **{f"macro_{name}": _mean_where(per_class[name], present) for name in RATES},
        "log_loss": weights @ -log(probabilities[truth > 0]) / total,
        "brier": weights @ squared / total,
        "calibration_error": np.abs(weights @ gaps).sum(axis=1) / total,
        **{f"class_{name}": values for name, values in per_class.items()},
    }


def scores(
    labels: np.ndarray, probabilities: np.ndarray, positive: int | None = None
) -> dict[str, float]:
    """The overall scores that are defined for these cases."""
    found = weighted_scores(labels, probabilities, np.ones((1, len(labels))))
    if positive is not None:
        found |= {name: found[f"class_{name}"][:, positive] for name in RATES}
    return {name: float(v[0]) for name, v in found.items() if v.ndim == 1 and np.isfinite(v[0])}
