"""Calibration of a combiner's probabilities."""

import numpy as np

from lesionboard.inference.steps.operations import log
from lesionboard.inference.steps.step import Step, chain, step
from lesionboard.spec import Spec

# The strength of the prior that keeps temperature and offsets stable on few cases.
PRIOR = 1.0


class Calibration(Spec):
    """A temperature, and an offset for each class. The offsets undo class weighting."""

    inverse_temperature: float
    offsets: tuple[float, ...]

    def to_step(self) -> Step:
        weight = self.inverse_temperature * np.eye(len(self.offsets))
        return chain(step("log"), step("linear", weight=weight, bias=self.offsets), step("softmax"))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        return self.to_step()(probabilities)


def fit_calibration(probabilities: np.ndarray, labels: np.ndarray) -> Calibration:
    from scipy.optimize import minimize  # slow to import, and every stage reads a calibration

    cases, classes = probabilities.shape
    logs, truth = np.ascontiguousarray(log(probabilities).T), np.eye(classes)[:, labels]
    logs -= logs.max(axis=0)
    # In units of the logits' spread, so that timid and overconfident members converge alike.
    unit = logs.std() + 1e-3
    neutral = np.append(np.zeros(classes), unit)
    strength = np.append(np.full(classes, PRIOR), PRIOR / 10)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = parameters[-1] / unit * logs + parameters[:-1, None]
        raised = np.exp(logits)
        total = raised.sum(axis=0)
        error, moved = raised / total - truth, parameters - neutral
        loss = np.log(total).sum() - np.vdot(logits, truth) + strength @ moved**2 / 2
        gradient = np.append(error.sum(axis=1), np.vdot(error, logs) / unit) + strength * moved
        return loss / cases, gradient / cases

    bounds = [(-20, 20)] * classes + [(0.01, 50)]
    found = minimize(objective, neutral, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return Calibration(inverse_temperature=found[-1] / unit, offsets=found[:-1].tolist())
