"""ROC, reliability, referral and decision curves."""

import numpy as np

MAX_POINTS = 400
RELIABILITY_BINS = 8
FEWEST_IN_A_BIN = 12
RISKS = np.arange(1, 50) / 50


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    order = np.argsort(-scores.ravel(), kind="stable")
    hits = positive.ravel()[order]
    ends = np.flatnonzero(np.diff(scores.ravel()[order], append=-np.inf))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, MAX_POINTS).round().astype(int))]
    counts = np.pad([np.cumsum(~hits)[ends], np.cumsum(hits)[ends]], ((0, 0), (1, 0)))
    return counts / np.maximum(counts[:, -1:], 1)


def reliability_curve(truth: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """One class's stated probability against its observed share, in bins of equal count."""
    count = int(np.clip(len(stated) // FEWEST_IN_A_BIN, 1, RELIABILITY_BINS))
    edges = np.quantile(stated, np.linspace(0, 1, count + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, stated), return_inverse=True)[1]
    return np.array([np.bincount(bins, stated), np.bincount(bins, truth)]) / np.bincount(bins)


def referral_curve(
    labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """The share of least probable predictions that is referred, against the accuracy on the others."""
    confidence = probabilities[np.arange(len(labels)), predicted]
    right = (predicted == labels)[np.argsort(-confidence, kind="stable")]
    referred = np.linspace(0, 0.8, 41)
    kept = np.maximum(1, np.round((1 - referred) * len(labels)).astype(int))
    return np.array([referred, np.cumsum(right)[kept - 1] / kept])


def net_benefit(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Vickers and Elkin's, from acting on every case whose score reaches each risk."""
    acted = scores >= RISKS[:, None]
    true, false = (acted & positive).mean(axis=1), (acted & ~positive).mean(axis=1)
    return true - false * RISKS / (1 - RISKS)
