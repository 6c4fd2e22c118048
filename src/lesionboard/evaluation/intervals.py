"""95% intervals: Wilson's for independent cases, and the bootstrap over patients."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from lesionboard.evaluation.metrics import weighted_scores

RESAMPLES = 1000
VALUES_AT_ONCE = 1_000_000
Z = float(ndtri(0.975))


def wilson(successes: float, trials: float) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * np.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def patient_weights(patients: np.ndarray, resamples: int) -> Iterator[np.ndarray]:
    """Blocks of rows, each saying how often every case is drawn when patients are resampled."""
    names, patient_of = np.unique(patients, return_inverse=True)
    random, count = np.random.default_rng(0), len(names)
    rows = max(1, VALUES_AT_ONCE // len(patients))
    for start in range(0, resamples, rows):
        draws = random.integers(count, size=(min(rows, resamples - start), count))
        yield np.array([np.bincount(row, minlength=count) for row in draws], float)[:, patient_of]


def bootstrap(
    labels: np.ndarray, probabilities: np.ndarray, patients: np.ndarray, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """Every score on each resample. The same patients give the same resamples, so models pair up."""
    blocks = [
        weighted_scores(labels, probabilities, w) for w in patient_weights(patients, resamples)
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def effective_patients(patients: np.ndarray) -> float:
    """Kish's count: a few patients with many cases are worth fewer."""
    sizes = np.unique(patients, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def percentile_interval(samples: np.ndarray, patients: float) -> tuple[float, float]:
    """Widened by Student's t, since plain percentiles cover too little with few patients."""
    if patients < 2 or np.isnan(samples).all():
        return np.nan, np.nan
    tail = ndtr(-np.sqrt(patients / (patients - 1)) * stdtrit(patients - 1, 0.975))
    with warnings.catch_warnings(action="ignore"):
        low, high = np.nanquantile(samples, [tail, 1 - tail])
    return float(low), float(high)


def share_interval(
    share: float, samples: np.ndarray, patients: float, trials: float
) -> tuple[float, float]:
    """For a score from 0 to 1: Wilson's interval, at the sample size that the bootstrap implies.

    Percentiles are too narrow near 0 and 1, and have no width at all when every case is right.
    """
    variance = np.nanvar(samples) if not np.isnan(samples).all() else 0.0
    if variance < 1e-12 or patients < 2:
        return wilson(share * patients, patients)
    # Near either end, the variance rests on the few patients who go the other way.
    freedom = np.clip(2 * min(share, 1 - share) * patients, min(4, patients - 1), patients - 1)
    size = min(share * (1 - share) / variance * (patients - 1) / patients, trials)
    size *= (Z / stdtrit(freedom, 0.975)) ** 2
    return wilson(share * size, size) if size > 0 else (0.0, 1.0)
