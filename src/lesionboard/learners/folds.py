"""Inner cross-validation folds, for tuning within a set of training cases."""

import numpy as np


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """Assign each case a fold, stratified by class, keeping each group together."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((first, labels[first]))
    return np.argsort(order)[group_of] % folds


def standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    """Of the values' mean, with each group as one independent unit."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return float(np.sqrt((sums**2).sum() * len(sums) / max(len(sums) - 1, 1)) / len(values))
