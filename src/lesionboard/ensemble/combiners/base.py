"""What every combiner shares."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from lesionboard.inference.steps.step import Step


class Combiner(ClassifierMixin, BaseEstimator, ABC):
    """The base class of a combiner: a classifier on the members' probabilities.

    Implement `_fit`. `fit` takes `x` as (cases, members, classes), or flattened to (cases,
    members * classes). Classes are in sorted order.

    Attributes
    ----------
    weights_ : ndarray or None
        After `fit`, the members' weights, if it has any.
    trials_ : list of float
        After `fit`, the objective at each step of any search.

    Examples
    --------
    >>> class FirstMember(Combiner):
    ...     def _fit(self, probabilities, labels, groups):
    ...         _, members, classes = probabilities.shape
    ...         return step("linear", weight=np.eye(members * classes, classes), bias=0.0)
    >>> x = np.array([[0.75, 0.25, 0.5, 0.5], [0.25, 0.75, 0.5, 0.5]])
    >>> FirstMember().fit(x, [0, 1]).to_step()(x).tolist()
    [[0.75, 0.25], [0.25, 0.75]]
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
        """A combiner with its hyperparameters tuned once, for reuse at every ensemble size."""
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
