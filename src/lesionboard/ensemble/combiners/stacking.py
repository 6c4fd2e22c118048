"""Stacking under a conventional classifier."""

import numpy as np

from lesionboard.ensemble.combiners.base import Combiner
from lesionboard.inference.steps.step import Step, chain, step
from lesionboard.learners.classifiers import fit_classifier


class Stacking(Combiner):
    """`learner` is "logistic", "mlp", "svm", "forest" or "adaboost"."""

    def __init__(self, learner: str = "logistic", trees: int = 50, random_state: int = 0) -> None:
        self.learner = learner
        self.trees = trees
        self.random_state = random_state

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        x = probabilities.reshape(len(labels), -1)
        scaler = step("scale", centre=x.mean(axis=0), spread=x.std(axis=0) + 1e-6)
        classifier = fit_classifier(
            self.learner,
            scaler(x),
            labels,
            groups,
            classes=probabilities.shape[2],
            trees=self.trees,
            seed=self.random_state,
        )
        return chain(scaler, classifier)
