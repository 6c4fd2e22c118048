"""The operating point and the floor of prediction sets, from held-out probabilities."""

import numpy as np

from lesionboard.evaluation.cohort import Cohort
from lesionboard.inference.decision import OperatingPoint

EVEN_ODDS = 0.5


def conformal_quantile(scores: np.ndarray, chance: float) -> float:
    """The conformal quantile: the highest value that a new score reaches with the given probability.

    With too few scores for that guarantee, it is the lowest score.
    """
    missed = int((1 - chance) * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[max(missed - 1, 0)])


def conformal_floor(probabilities: np.ndarray, labels: np.ndarray, coverage: float) -> float:
    """The probability cut-off at which prediction sets contain the true class at this coverage."""
    if (1 - coverage) * (len(labels) + 1) < 1 - 1e-9:
        return 0.0
    return conformal_quantile(probabilities[np.arange(len(labels)), labels], coverage)


def threshold_for(positive: np.ndarray, scores: np.ndarray, sensitivity: float) -> float:
    """The cut-off for at least this sensitivity. `positive` marks the positive cases.

    Where the classes are well apart, that alone would miss probable positives for no gain in
    specificity. So it is lowered toward even odds as far as that adds no false positive.
    """
    if not positive.any():
        return EVEN_ODDS
    threshold = conformal_quantile(scores[positive], sensitivity)
    in_the_way = scores[~positive & (scores >= EVEN_ODDS) & (scores < threshold)]
    if not len(in_the_way):
        return min(threshold, EVEN_ODDS)
    return float(scores[positive & (scores > in_the_way.max())].min())


def operating_point(
    cohort: Cohort, held_out: np.ndarray, sensitivity: float | None
) -> OperatingPoint | None:
    """The threshold for the target sensitivity. None with no positive class or no target."""
    if not (cohort.positive and sensitivity):
        return None
    positive = cohort.labels == cohort.positive_index
    return OperatingPoint(
        positive_class=cohort.positive,
        threshold=threshold_for(positive, held_out[:, cohort.positive_index], sensitivity),
        target_sensitivity=sensitivity,
        positive_patients=len(np.unique(cohort.patients[positive])),
    )


def cross_fitted(
    cohort: Cohort, held_out: np.ndarray, folds: np.ndarray, sensitivity: float | None
) -> Cohort:
    """The cohort, with each fold classified at a threshold fitted on the other folds.

    A threshold always meets its target on the cases that it was fitted on, so that is no test.
    """
    if not (cohort.positive and sensitivity):
        return cohort.at(None)
    positive, scores = cohort.labels == cohort.positive_index, held_out[:, cohort.positive_index]
    names, fold_of = np.unique(folds, return_inverse=True)
    thresholds = [
        threshold_for(positive[folds != f], scores[folds != f], sensitivity) for f in names
    ]
    return cohort.at(np.array(thresholds)[fold_of])
