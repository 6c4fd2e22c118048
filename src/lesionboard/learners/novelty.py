"""Fitting the flags for an image of the wrong kind, and for an unfamiliar scanner."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.inference.novelty import GRAIN, LEAST_CHANCE
from lesionboard.inference.steps.step import Step, chain, join, step

KEPT = 0.99  # the share of out-of-fold cases that are not flagged
SHRINKAGE = 0.1
COMMON_KIND = 0.1  # of the training images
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


def fit_kinds(looks: np.ndarray, known: dict[str, Any] | None = None) -> Step:
    """A step to the chance that an image is of a kind that the training images are taken for.

    Images of a kind that the classifier does not know are taken for several, and all of those count.
    """
    known = known or json.loads(KINDS_FILE.read_bytes())
    weights, biases = ([kind[key] for kind in known.values()] for key in ("weights", "bias"))
    classifier = chain(step("linear", weight=np.transpose(weights), bias=biases), step("softmax"))
    chances = classifier(looks)
    shares, own = chances.mean(axis=0), np.zeros(len(known))
    for kind in np.argsort(-shares):
        if shares[kind] >= COMMON_KIND or np.mean(chances @ own >= LEAST_CHANCE) < KEPT:
            own[kind] = 1
    return chain(classifier, step("linear", weight=own[:, None], bias=0.0))
