"""Voting: soft or hard, with equal, ranked, given or searched weights."""

from collections.abc import Sequence

import numpy as np

from lesionboard.ensemble.combiners.base import Combiner, accuracies
from lesionboard.ensemble.weights import search_weights, solve_weights
from lesionboard.inference.steps.step import Step, step

VOTE_SMOOTHING = 0.2


class _Vote(Combiner):
    def _vote(self, weights: Sequence[float] | np.ndarray, hard: bool = False) -> Step:
        self.weights_ = np.asarray(weights) / np.sum(weights)
        return step("hard_vote" if hard else "soft_vote", weights=self.weights_)


class SoftVote(_Vote):
    def __init__(self, weights: Sequence[float] | None = None) -> None:
        self.weights = weights

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        return self._vote(np.ones(probabilities.shape[1]) if self.weights is None else self.weights)


class HardVote(_Vote):
    """A tie goes to the class with the higher mean probability."""

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        return self._vote(np.ones(probabilities.shape[1]), hard=True)


class RankWeightedMean(_Vote):
    """From the most accurate of n members to the least: 2(n-1), 2(n-2), ..., 2, 1."""

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        rank = np.argsort(np.argsort(-accuracies(probabilities, labels), kind="stable"))
        return self._vote(np.maximum(2 * (len(rank) - 1 - rank), 1))


class WeightedVote(_Vote):
    """`search` is "solver", on the log loss, or "optuna", the liver paper's search on accuracy."""

    def __init__(
        self, hard: bool = False, search: str = "solver", trials: int = 100, random_state: int = 0
    ) -> None:
        self.hard = hard
        self.search = search
        self.trials = trials
        self.random_state = random_state

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        if self.hard:
            classes = probabilities.shape[2]
            votes = np.eye(classes)[probabilities.argmax(axis=2)]
            probabilities = (1 - VOTE_SMOOTHING) * votes + VOTE_SMOOTHING / classes
        if self.search == "optuna":
            weights, self.trials_ = search_weights(
                probabilities, labels, self.trials, self.random_state
            )
        else:
            weights, self.trials_ = solve_weights(probabilities, labels)
        return self._vote(weights, self.hard)
