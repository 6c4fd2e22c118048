"""Fitting the out-of-distribution flag."""

import numpy as np

from lesionboard.inference.novelty import GRAIN
from lesionboard.inference.steps.step import Step, chain, join, step

KEPT = 0.99  # the share of out-of-fold cases that are not flagged
SHRINKAGE = 0.1


def _whitening(looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = looks.std(axis=0) + 0.01
    standard = (looks - looks.mean(axis=0)) / spread
    covariance = (1 - SHRINKAGE) * standard.T @ standard / len(looks) + SHRINKAGE * np.eye(
        len(spread)
    )
    weight = np.linalg.inv(np.linalg.cholesky(covariance)).T / spread[:, None]
    return weight, -looks.mean(axis=0) @ weight


def fit_novelty(looks: np.ndarray, folds: np.ndarray) -> Step:
    """Fit the detector. It flags an image if any child step's output has a norm above 1."""
    parts = np.arange(looks.shape[1]), GRAIN
    return join(*(chain(step("columns", index=p), _mahalanobis(looks[:, p], folds)) for p in parts))


def _mahalanobis(looks: np.ndarray, folds: np.ndarray) -> Step:
    distances = np.zeros(len(looks))
    for fold in np.unique(folds):
        weight, bias = _whitening(looks[folds != fold])
        distances[folds == fold] = np.linalg.norm(looks[folds == fold] @ weight + bias, axis=1)
    limit = np.quantile(distances, KEPT, method="higher") + 1e-6
    weight, bias = _whitening(looks)
    return step("linear", weight=weight / limit, bias=bias / limit)
