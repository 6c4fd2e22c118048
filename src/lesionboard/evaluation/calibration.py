"""Calibration of one class's probability: the slope and intercept of logistic recalibration."""

import numpy as np
from scipy.special import expit, logit, stdtrit

from lesionboard.evaluation.estimate import FEWEST_PATIENTS, TOO_FEW_PATIENTS, Estimate
from lesionboard.evaluation.intervals import effective_patients
from lesionboard.inference.steps.operations import FLOOR

MAX_STEPS = 100


def slope_and_intercept(
    truth: np.ndarray, probabilities: np.ndarray, patients: np.ndarray
) -> dict[str, Estimate]:
    """Perfect calibration has a slope of 1 and an intercept of 0.

    The intercept is fitted with the slope held at 1, and is positive where the class is more common
    than stated. There is no slope where the probabilities separate the class completely.
    """
    if truth.all() or not truth.any():
        return {}
    odds, ones = logit(probabilities.clip(FLOOR, 1 - FLOOR)), np.ones(len(truth))
    models = {"calibration_intercept": (ones[:, None], odds)}
    if odds[truth].min() < odds[~truth].max() and odds[~truth].min() < odds[truth].max():
        models["calibration_slope"] = np.column_stack([odds, ones]), 0 * odds
    return {name: _first_coefficient(*model, truth, patients) for name, model in models.items()}


def _first_coefficient(
    design: np.ndarray, offset: np.ndarray, truth: np.ndarray, patients: np.ndarray
) -> Estimate:
    """A logistic regression's first coefficient, with a standard error clustered by patient."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(MAX_STEPS):
        fitted = expit(design @ coefficients + offset)
        inverse = np.linalg.pinv(design.T @ (design * (fitted * (1 - fitted))[:, None]))
        move = inverse @ design.T @ (truth - fitted)
        # Newton's full step overshoots when the probabilities are far off.
        coefficients += move / max(1, np.abs(move).max())
        if np.abs(move).max() < 1e-9:
            break
    value = float(coefficients[0])
    fewest = min(effective_patients(patients[side]) for side in (truth, ~truth))
    if fewest < FEWEST_PATIENTS:
        return Estimate(value=value, no_interval=TOO_FEW_PATIENTS)
    influence = np.bincount(
        np.unique(patients, return_inverse=True)[1], (design @ inverse[0]) * (truth - fitted)
    )
    error = np.sqrt((influence**2).sum() * len(influence) / (len(influence) - 1))
    reach = float(stdtrit(fewest - 1, 0.975) * error)
    return Estimate.within(value, (value - reach, value + reach))
