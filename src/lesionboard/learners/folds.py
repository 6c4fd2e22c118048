"""Inner folds, for whatever is chosen within a set of training cases."""

import numpy as np


def deal_folds(labels: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """A fold for each case. Groups are dealt in turn, class by class."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((first, labels[first]))
    return np.argsort(order)[group_of] % folds
