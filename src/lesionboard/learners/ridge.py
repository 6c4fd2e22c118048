"""Ridge regression as a classifier, for thousands of features and few cases."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from lesionboard.inference.steps.step import Step, chain, step
from lesionboard.learners.convert import to_step
from lesionboard.learners.folds import assign_folds

# Times the number of features. A member by itself may do better with more, but a vote averages away
# the variance that more would save.
PENALTIES = np.array([0.1, 0.25, 0.5])
BLOCK_ROWS = 32
FEWEST_BLOCKS = 20
LEAST_CURVATURE = 1e-6


class CalibratedRidge(ClassifierMixin, BaseEstimator):
    """The penalty and the calibration come from scores for patients who were left out.

    One decomposition gives those scores exactly, for every penalty, with no refit. With `copies` of each
    case among the rows, the penalties grow as much.
    """

    def __init__(self, copies: float = 1) -> None:
        self.copies = copies

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        targets: np.ndarray | None = None,
    ) -> Self:
        """`targets` are scores of (rows, classes) to regress on. The calibration still follows `y`."""
        self.classes_, y = np.unique(y, return_inverse=True)
        groups = np.arange(len(y)) if groups is None else groups
        blocks = assign_folds(y, groups, max(FEWEST_BLOCKS, len(y) // BLOCK_ROWS))
        centre = x.mean(axis=0)
        targets = np.eye(len(self.classes_))[y] if targets is None else targets
        x = x - centre
        basis, variances = principal_axes(x)
        penalties = PENALTIES * x.shape[1] * self.copies
        held_out = left_out_scores(basis, variances, targets, blocks, penalties)
        spreads = held_out.std(axis=1).mean(axis=1) + 1e-3
        held_out = held_out / spreads[:, None, None]
        finals = [LogisticRegression().fit(scores, y) for scores in held_out]
        losses = [log_loss(y, f.predict_proba(s)) for f, s in zip(finals, held_out, strict=True)]
        best = int(np.argmin(losses))

        along = basis.T @ (targets - targets.mean(axis=0)) / (variances + penalties[best])[:, None]
        weight = x.T @ (basis @ along).astype(x.dtype)
        bias = -centre @ weight
        self.penalty_, self.final_ = penalties[best], finals[best]
        self.scores_ = step("linear", weight=weight / spreads[best], bias=bias / spreads[best])
        return self

    def to_step(self) -> Step:
        return chain(self.scores_, to_step(self.final_))


def principal_axes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and squared singular values, through the smaller Gram matrix."""
    wide = len(x) <= x.shape[1]
    variances, vectors = np.linalg.eigh((x @ x.T if wide else x.T @ x).astype(np.float64))
    kept = variances > LEAST_CURVATURE * max(variances[-1], 1)
    variances, vectors = variances[kept], vectors[:, kept]
    return vectors if wide else x @ (vectors / np.sqrt(variances)).astype(x.dtype), variances


def left_out_scores(
    basis: np.ndarray,
    variances: np.ndarray,
    targets: np.ndarray,
    blocks: np.ndarray,
    penalties: np.ndarray,
) -> np.ndarray:
    """Leave-one-block-out scores, as (penalties, rows, targets).

    The other blocks' class frequencies are subtracted, since they would leak the held-out labels.
    """
    shrinkage = variances / (variances + penalties[:, None])
    mean = targets.mean(axis=0)
    fitted = shrinkage[:, :, None] * (basis.T @ (targets - mean))
    scores = np.zeros((len(penalties), *targets.shape))
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        own = basis[rows].astype(np.float64)
        leverage = (own * shrinkage[:, None]) @ own.T + 1 / len(targets)
        # Only a block that holds every row would make this singular.
        remainder = (1 + LEAST_CURVATURE) * np.eye(len(rows)) - leverage
        scores[:, rows] = targets[rows] - np.linalg.solve(
            remainder, targets[rows] - mean - own @ fitted
        )
        others = (targets.sum(axis=0) - targets[rows].sum(axis=0)) / max(
            len(targets) - len(rows), 1
        )
        scores[:, rows] -= others
    return scores
