"""Inner cross-validation folds, for tuning within a set of training cases."""

import numpy as np


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """Assign each case a fold, stratified by class, keeping each group together."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((first, labels[first]))
    return np.argsort(order)[group_of] % folds
