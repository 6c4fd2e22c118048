"""The conventional classifiers that serve as heads of members and as stacking combiners."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from lesionboard.inference.steps.operations import log
from lesionboard.inference.steps.step import Step, chain, join
from lesionboard.learners.convert import to_step, with_all_classes
from lesionboard.learners.folds import assign_folds
from lesionboard.learners.ridge import CalibratedRidge

INNER_FOLDS = 3
STRENGTHS = (1, 4, 16, 64)  # the number of features, over the penalty


def _inner_splits(y: np.ndarray, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits by patient whose training part has every class."""
    folds = assign_folds(y, np.arange(len(y)) if groups is None else groups, INNER_FOLDS)
    splits = [(folds != fold, folds == fold) for fold in np.unique(folds)]
    return [(fit, held) for fit, held in splits if len(np.unique(y[fit])) == len(np.unique(y))]


class TunedLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression whose penalty is chosen on inner folds of patients."""

    def fit(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        losses = np.zeros(len(STRENGTHS))
        for fit, held in _inner_splits(y, groups):
            model = LogisticRegression(warm_start=True, tol=1e-3)
            for index, strength in enumerate(STRENGTHS):
                model.set_params(alpha=x.shape[1] / strength).fit(x[fit], y[fit])
                losses[index] -= log(model.predict_proba(x[held]))[
                    np.arange(held.sum()), y[held]
                ].sum()
        strength = STRENGTHS[int(losses.argmin())]
        self.model_ = LogisticRegression(alpha=x.shape[1] / strength, max_iter=300).fit(x, y)
        return self

    def to_step(self) -> Step:
        return to_step(self.model_)


class StackedClassifier(ClassifierMixin, BaseEstimator):
    """Stacking: a logistic regression on the classifiers' out-of-fold scores, split by patient.

    Over a single SVM, this is Platt scaling.
    """

    def __init__(self, estimators: list[Any]) -> None:
        self.estimators = estimators

    def fit(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        self.base_ = self._fit_base(x, y)
        scores = self.base_(x)  # kept only for a class too rare to hold out
        for fit, held in _inner_splits(y, groups):
            scores[held] = self._fit_base(x[fit], y[fit])(x[held])
        self.final_ = LogisticRegression(max_iter=300).fit(scores, y)
        return self

    def _fit_base(self, x: np.ndarray, y: np.ndarray) -> Step:
        models = [clone(estimator) for estimator in self.estimators]
        for model in models:
            if isinstance(model, KNeighborsClassifier):
                model.n_neighbors = min(model.n_neighbors, len(y))
        return join(*(to_step(model.fit(x, y)) for model in models))

    def to_step(self) -> Step:
        return chain(self.base_, to_step(self.final_))


def _create(name: str, trees: int, seed: int, features: int) -> Any:
    forest = RandomForestClassifier(trees, min_samples_leaf=2, random_state=seed)
    svm = OneVsRestClassifier(SVC())
    # On thousands of features, a split that tries them all makes boosting far too slow.
    weak: dict[str, Any] = {
        "criterion": "entropy",
        "max_features": "sqrt" if features > 64 else None,
    }
    hidden = 128 if features > 256 else 64
    return {
        "logistic": TunedLogistic(),
        "ridge": CalibratedRidge(),
        "svm": StackedClassifier([svm]),
        "cubic_svm": StackedClassifier(
            [OneVsRestClassifier(SVC(kernel="poly", degree=3, coef0=1))]
        ),
        "forest": forest,
        "adaboost": AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=2, **weak), n_estimators=trees, random_state=seed
        ),
        "mlp": MLPClassifier(
            (hidden,), alpha=1.0, max_iter=100, learning_rate_init=3e-3, tol=1e-3, random_state=seed
        ),
        "stack": StackedClassifier(
            [DecisionTreeClassifier(random_state=seed), forest, KNeighborsClassifier(), svm]
        ),
    }[name]


def fit_classifier(
    name: str,
    x: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    *,
    classes: int,
    trees: int,
    seed: int,
) -> Step:
    """A step from features to the probabilities of all `classes`."""
    model = _create(name, trees, seed, x.shape[1])
    by_patient = (
        {"groups": groups}
        if isinstance(model, StackedClassifier | TunedLogistic | CalibratedRidge)
        else {}
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(x, y, **by_patient)
    return with_all_classes(to_step(model), model.classes_, classes)
