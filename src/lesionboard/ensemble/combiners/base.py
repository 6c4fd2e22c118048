"""What every combiner shares."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from lesionboard.inference.steps.step import Step


class Combiner(ClassifierMixin, BaseEstimator, ABC):
    """Members' probabilities in, one probability out.

    `x` is (cases, members, classes), or the same flattened to (cases, members * classes).
    Classes are in sorted order. After `fit`, `weights_` holds any member weights, and
    `trials_` the objective at each step of any search.
    """

    def fit(self, x: Any, y: Any, groups: Any = None) -> Self:
        x = np.asarray(x, np.float64)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if (
            x.ndim == 3 and len(self.classes_) < x.shape[2]
        ):  # class numbers, of which some are absent
            self.classes_, labels = np.arange(x.shape[2]), np.asarray(y)
        if len(x) != len(labels) or x[0].size % len(self.classes_) or not np.isfinite(x).all():
            raise ValueError(f"Expected {len(labels)} cases of probabilities, got shape {x.shape}")
        self.weights_: np.ndarray | None = None
        self.trials_: list[float] = []
        groups = np.arange(len(x)) if groups is None else np.asarray(groups)
        self.step_ = self._fit(x.reshape(len(x), -1, len(self.classes_)), labels, groups)
        return self

    @abstractmethod
    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        """A step from (cases, members * classes) to (cases, classes)."""

    def tuned(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        """A combiner with its slow choices made once, for reuse at every ensemble size."""
        return self

    def diagnostics(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """Named values for each case, whose means are reported."""
        return {}

    def to_step(self) -> Step:
        check_is_fitted(self)
        return self.step_

    def predict_proba(self, x: Any) -> np.ndarray:
        return self.to_step()(np.asarray(x, np.float64).reshape(len(x), -1))

    def predict(self, x: Any) -> np.ndarray:
        chosen = self.predict_proba(x).argmax(axis=1)
        return self.classes_[chosen]


def accuracies(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (probabilities.argmax(axis=2) == labels[:, None]).mean(axis=0)
