"""95% intervals that hold with few patients, a rare class, and several cases a patient.

Shares and AUCs get score intervals, which take the variance at each candidate value, not at the
estimate, and so keep their width when every case is right. docs/methods.md gives the sources.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

RESAMPLES = 1000
VALUES_AT_ONCE = 1_000_000
Z = float(ndtri(0.975))
EXACT_UP_TO = 20  # successes or failures; with so few, Wilson's interval may cover only 92%
PRIOR_PATIENTS = 2  # the weight of the prior that a patient's cases count as only one
LEAST_FREEDOM = 16  # Student's t allows for the error in the bootstrap's variance

Interval = tuple[float, float]


def patient_weights(patients: np.ndarray, resamples: int) -> Iterator[np.ndarray]:
    """Blocks of rows, each saying how often every case is drawn when patients are resampled.

    The same patients give the same resamples, so that two models' scores pair up.
    """
    names, patient_of = np.unique(patients, return_inverse=True)
    random, count = np.random.default_rng(0), len(names)
    rows = max(1, VALUES_AT_ONCE // len(patients))
    for start in range(0, resamples, rows):
        draws = random.integers(count, size=(min(rows, resamples - start), count))
        yield np.array([np.bincount(row, minlength=count) for row in draws], float)[:, patient_of]


def effective_patients(patients: np.ndarray) -> float:
    """Kish's effective sample size, which is lower when a few patients have many cases."""
    sizes = np.unique(patients, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def wilson(successes: float, trials: float) -> Interval:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * np.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def clopper_pearson(successes: float, trials: float) -> Interval:
    failures = trials - successes
    low = betaincinv(successes, failures + 1, 0.025) if successes > 1e-9 else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures > 1e-9 else 1.0
    return float(low), float(high)


def share_interval(share: float, resampled: np.ndarray, patients: np.ndarray) -> Interval:
    """The interval for a proportion of cases, at the effective sample size of their `patients`."""
    size = people = effective_patients(patients)
    if people < len(patients):
        ratio = _variance_ratio(share, resampled, share * (1 - share) / people, people)
        size = min(people / ratio, len(patients))
    few = min(share, 1 - share) * size <= EXACT_UP_TO + 1e-9
    return (clopper_pearson if few else wilson)(share * size, size)


def auc_interval(
    auc: float, resampled: np.ndarray, positives: np.ndarray, negatives: np.ndarray
) -> Interval:
    """Newcombe's score interval. `positives` and `negatives` are each case's patient."""
    few, many = sorted(map(effective_patients, (positives, negatives)))
    ratio = _variance_ratio(auc, resampled, _auc_variance(auc, few, many), few)
    ratio = max(ratio, few / min(len(positives), len(negatives)))  # as for independent cases

    def limit(end: float) -> float:
        inside, outside = auc, end
        for _ in range(40):
            middle = (inside + outside) / 2
            if (middle - auc) ** 2 <= Z**2 * ratio * _auc_variance(middle, few, many):
                inside = middle
            else:
                outside = middle
        return outside

    return limit(0.0), limit(1.0)


def _auc_variance(auc: float, few: float, many: float) -> float:
    """Hanley and McNeil's variance of the AUC, giving the smaller class the wider spread of scores."""
    narrow, wide = sorted(((1 - auc) / (2 - auc), auc / (1 + auc)))
    return auc * (1 - auc) * (1 + (few - 1) * narrow + (many - 1) * wide) / (few * many)


def _variance_ratio(value: float, resampled: np.ndarray, assumed: float, patients: float) -> float:
    """The design effect: the bootstrap variance over the variance with one case per patient.

    The bootstrap is informed only by patients on whom the model errs (or, for a score near 0, is
    right). With few of them it understates the variance, so the ratio is shrunk toward 1.
    """
    if assumed <= 0 or patients < 2 or np.isnan(resampled).all():
        return 1.0
    measured = float(np.nanvar(resampled)) * patients / (patients - 1) / assumed
    informative = 2 * min(value, 1 - value) * (patients - 1)
    ratio = (informative * measured + PRIOR_PATIENTS) / (informative + PRIOR_PATIENTS)
    return ratio * float(stdtrit(informative + LEAST_FREEDOM, 0.975) / Z) ** 2


def mean_interval(
    values: np.ndarray, limits: Sequence[Interval], resampled: np.ndarray, unknown: float
) -> Interval:
    """For the mean of several estimates, from their own intervals: Zou and Donner's MOVER.

    `resampled` is (resamples, estimates), and gives their correlations. Where an estimate never
    varies, the correlation is taken to be `unknown`.
    """
    complete = resampled[~np.isnan(resampled).any(axis=1)]
    with warnings.catch_warnings(action="ignore"):
        correlation = np.atleast_2d(np.corrcoef(complete.T))
    correlation = np.nan_to_num(correlation, nan=unknown).clip(0, 1)
    np.fill_diagonal(correlation, 1)
    below, above = (
        float(np.sqrt(reach @ correlation @ reach)) / len(values)
        for reach in np.abs(np.transpose(limits) - values)
    )
    return max(0.0, float(values.mean()) - below), min(1.0, float(values.mean()) + above)


def percentile_interval(resampled: np.ndarray, patients: float) -> Interval:
    """Widened by Student's t, since plain percentiles cover too little with few patients."""
    tail = ndtr(-np.sqrt(patients / (patients - 1)) * stdtrit(patients - 1, 0.975))
    low, high = np.nanquantile(resampled, [tail, 1 - tail])
    return float(low), float(high)
