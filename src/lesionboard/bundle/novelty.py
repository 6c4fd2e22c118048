"""The out-of-distribution flag: how far a whole image's look lies from the training images'."""

import cv2
import numpy as np

from lesionboard.data.case import Scan
from lesionboard.portable.step import Step, chain, join, step

SIZE = 128
KEPT = 0.99  # of out-of-fold cases are left unflagged
SHRINKAGE = 0.1
# The measures of detail across against down. They set ultrasound apart, and drown among the rest.
GRAIN = np.arange(17, 26, 2)


def appearance(scan: Scan) -> np.ndarray:
    """Grey levels, layout, and detail across and down at five scales."""
    stride = max(1, min(scan.pixels.shape[:2]) // (2 * SIZE))
    unit = cv2.resize(
        scan.to_unit(scan.pixels[::stride, ::stride]), (SIZE, SIZE), interpolation=cv2.INTER_AREA
    )
    grey = unit.mean(axis=2) if unit.ndim == 3 else unit
    levels = (
        np.bincount((8 * np.sqrt(grey.clip(0, 0.999))).astype(int).ravel(), minlength=8) / grey.size
    )
    layout = cv2.resize(grey, (4, 4), interpolation=cv2.INTER_AREA) / (grey.mean() + 0.01)
    detail = []
    for _ in range(5):
        across, down = (np.log(np.abs(np.diff(grey, axis=axis)).mean() + 1e-4) for axis in (1, 0))
        detail += [across + down, across - down]
        grey = cv2.pyrDown(grey)
    return np.concatenate([np.sqrt(levels), layout.mean(axis=0), layout.mean(axis=1), detail])


def _whitening(looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = looks.std(axis=0) + 0.01
    standard = (looks - looks.mean(axis=0)) / spread
    covariance = (1 - SHRINKAGE) * standard.T @ standard / len(looks) + SHRINKAGE * np.eye(
        len(spread)
    )
    weight = np.linalg.inv(np.linalg.cholesky(covariance)).T / spread[:, None]
    return weight, -looks.mean(axis=0) @ weight


def fit_novelty(looks: np.ndarray, folds: np.ndarray) -> Step:
    """An image is flagged when the output of any of the step's children is longer than 1."""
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


def is_novel(novelty: Step, scan: Scan) -> bool:
    blank = scan.limits[0] == scan.limits[1]
    look = appearance(scan)[None]
    return blank or any(np.linalg.norm(distance(look)) > 1 for distance in novelty.children)
