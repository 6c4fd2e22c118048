"""Searches for the weights of a vote. Each also returns its objective at every step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lesionboard.inference.steps.operations import FLOOR, softmax

# Pseudo-cases per member: a prior that pulls the weights toward equal.
SHRINKAGE = 2.0


def solve_weights(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """L-BFGS on the log loss of the weighted mean, at its best temperature."""
    cases, members, classes = probabilities.shape
    # Cases run along the last axis, where NumPy reduces over classes fastest.
    table = np.maximum(probabilities, FLOOR).transpose(1, 2, 0).reshape(members, -1)
    truth = np.eye(classes)[:, labels]
    history: list[float] = []

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, sharpness = softmax(parameters[:-1]), parameters[-1]
        mean = (weights @ table).reshape(classes, cases)
        logs = np.log(mean)
        raised = np.exp(sharpness * logs)
        total = raised.sum(axis=0)
        error = raised / total - truth
        loss = np.log(total).sum() - sharpness * np.vdot(logs, truth)
        history.append(float(loss / cases))
        of_weights = sharpness * (table @ (error / mean).ravel()) - SHRINKAGE / weights
        gradient = np.append(weights * (of_weights - weights @ of_weights), np.vdot(error, logs))
        return (loss - SHRINKAGE * np.log(weights).sum()) / cases, gradient / cases

    start, bounds = np.append(np.zeros(members), 1), [(-12, 12)] * members + [(0.05, 20)]
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return softmax(found.x[:-1]), history


def run_optuna(objective: Callable[[Any], float], trials: int, seed: int, direction: Any) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, trials // 2))
    study = optuna.create_study(direction=direction, sampler=sampler)
    study.optimize(objective, n_trials=trials)
    return study


def search_weights(
    probabilities: np.ndarray, labels: np.ndarray, trials: int, seed: int
) -> tuple[np.ndarray, list[float]]:
    """Optuna's Bayesian search on accuracy."""
    names = [f"w{member}" for member in range(probabilities.shape[1])]

    def accuracy(trial: Any) -> float:
        weights = np.array([trial.suggest_float(name, 1e-3, 1) for name in names])
        return float(((weights @ probabilities).argmax(axis=1) == labels).mean())

    study = run_optuna(accuracy, trials, seed, "maximize")
    return np.array([study.best_params[name] for name in names]), [t.value for t in study.trials]
