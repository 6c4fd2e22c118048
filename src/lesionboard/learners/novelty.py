"""Fitting the flags for an image of the wrong kind, and for an unfamiliar scanner."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.inference.novelty import GRAIN
from lesionboard.inference.steps.step import Step, chain, join, step

KEPT = 0.99  # the share of out-of-fold cases that are not flagged
SHRINKAGE = 0.1
COMMON_KIND = 0.05  # of the training images
RECOGNISED = (
    0.9  # the mean chance of their own kinds, below which the classifier does not know them
)
FAR, FAR_WITHOUT_KINDS = 3.5, 2.0
# A logistic regression from an image's look to its kind. benchmarks/novelty.py fits it.
KINDS_FILE = Path(__file__).with_name("image_kinds.json")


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


def fit_kinds(looks: np.ndarray, known: dict[str, Any] | None = None) -> tuple[Step | None, float]:
    """A step to the chance that an image is of the training images' kind, and the `far` limit.

    For a kind that the classifier does not know, its answers mean nothing, and there is no step.
    """
    known = known or json.loads(KINDS_FILE.read_bytes())
    weights, biases = ([kind[key] for kind in known.values()] for key in ("weights", "bias"))
    classifier = chain(step("linear", weight=np.transpose(weights), bias=biases), step("softmax"))
    shares = classifier(looks).mean(axis=0)
    own = (shares >= COMMON_KIND) & (np.array(list(known)) != "noise")
    if shares @ own < RECOGNISED:
        return None, FAR_WITHOUT_KINDS
    return chain(classifier, step("linear", weight=own[:, None] * 1.0, bias=0.0)), FAR
