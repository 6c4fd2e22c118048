"""ROC, reliability and referral curves, each as an array of x and an array of y."""

import numpy as np

MAX_POINTS = 400
RELIABILITY_BINS = 8


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    order = np.argsort(-scores.ravel(), kind="stable")
    hits = positive.ravel()[order]
    ends = np.flatnonzero(np.diff(scores.ravel()[order], append=-1))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, MAX_POINTS).round().astype(int))]
    counts = np.pad([np.cumsum(~hits)[ends], np.cumsum(hits)[ends]], ((0, 0), (1, 0)))
    return counts / np.maximum(counts[:, -1:], 1)


def reliability_curve(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Stated probability against how often that class was the true one."""
    stated, true = probabilities.ravel(), np.eye(probabilities.shape[1])[labels].ravel()
    bins = np.minimum((stated * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    counts = np.bincount(bins)
    return (
        np.array([np.bincount(bins, stated), np.bincount(bins, true)])[:, counts >= 5]
        / counts[counts >= 5]
    )


def referral_curve(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The share of least confident cases that is referred, against the accuracy on the others."""
    right = (probabilities.argmax(axis=1) == labels)[
        np.argsort(-probabilities.max(axis=1), kind="stable")
    ]
    referred = np.linspace(0, 0.8, 41)
    kept = np.maximum(1, np.round((1 - referred) * len(labels)).astype(int))
    return np.array([referred, np.cumsum(right)[kept - 1] / kept])
