"""Scores, each computed for many weightings of the cases at once, as the bootstrap needs."""

import numpy as np

from lesionboard.evaluation.intervals import RESAMPLES, patient_weights
from lesionboard.inference.steps.operations import log

CALIBRATION_BINS = 10
RATES = ("precision", "npv", "sensitivity", "specificity", "f1")


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes, columns predicted ones."""
    cells = labels * classes + predicted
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


def _calibration_error(truth: np.ndarray, stated: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For one class: the mean gap between its stated probability and its share, over bins."""
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.eye(CALIBRATION_BINS)[bins] * (truth - stated)[:, None]
    return np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1)


def weighted_scores(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, predicted: np.ndarray
) -> dict[str, np.ndarray]:
    """Scores as (weightings,) and, under `class_` names, as (weightings, classes). Undefined is NaN."""
    classes = probabilities.shape[1]
    truth = np.eye(classes)[labels]
    cells = labels * classes + predicted
    matrix = np.array([np.bincount(cells, row, classes**2) for row in weights]).reshape(
        -1, classes, classes
    )
    total, present = weights.sum(axis=1), matrix.sum(axis=2) > 0
    per_class = {name: _divide(*pair) for name, pair in rate_counts(*outcomes(matrix)).items()}
    per_class["auc"] = np.column_stack(
        [one_against_rest_auc(labels == c, probabilities[:, c], weights) for c in range(classes)]
    )
    per_class["calibration_error"] = np.column_stack(
        [_calibration_error(truth[:, c], probabilities[:, c], weights) for c in range(classes)]
    )
    # With two classes, the usual Brier score counts one of them.
    squared = ((probabilities - truth) ** 2).sum(axis=1) / (2 if classes == 2 else 1)
    return {
        "auc": _mean_where(per_class["auc"], ~np.isnan(per_class["auc"])),
        "accuracy": weights @ (predicted == labels) / total,
        "most_probable_accuracy": weights @ (probabilities.argmax(axis=1) == labels) / total,
        "balanced_accuracy": _mean_where(per_class["sensitivity"], present),
        **{f"macro_{name}": _mean_where(per_class[name], present) for name in RATES},
        "log_loss": weights @ -log(probabilities[truth > 0]) / total,
        "brier": weights @ squared / total,
        "calibration_error": per_class["calibration_error"].mean(axis=1),
        **{f"class_{name}": values for name, values in per_class.items()},
    }


def scores(
    labels: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    positive: int | None = None,
) -> dict[str, float]:
    """The overall scores that are defined for these cases."""
    found = weighted_scores(labels, probabilities, np.ones((1, len(labels))), predicted)
    if positive is not None:
        found |= {n: found[f"class_{n}"][:, positive] for n in (*RATES, "calibration_error")}
    return {name: float(v[0]) for name, v in found.items() if v.ndim == 1 and np.isfinite(v[0])}


def bootstrap(
    labels: np.ndarray,
    probabilities: np.ndarray,
    patients: np.ndarray,
    predicted: np.ndarray,
    resamples: int = RESAMPLES,
) -> dict[str, np.ndarray]:
    """Every score on each resample of the patients."""
    blocks = [
        weighted_scores(labels, probabilities, weights, predicted)
        for weights in patient_weights(patients, resamples)
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
