"""Feature selection, as scikit-learn transformers. Fit them inside the fold."""

import heapq
from abc import abstractmethod
from functools import cache
from typing import Self

import numpy as np
from scipy.special import entr
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import validate_data

from lesionboard.inference.steps.step import Step, step
from lesionboard.learners.folds import assign_folds
from lesionboard.runtime import evenly_spaced

BINS = 4
MAX_ROWS = 10_000  # the statistics settle long before this


class Selector(SelectorMixin, BaseEstimator):
    support_: np.ndarray

    def fit(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        x, y = validate_data(self, x, y)
        groups = np.arange(len(y)) if groups is None else np.asarray(groups)
        rows = evenly_spaced(np.arange(len(y)), MAX_ROWS)
        labels = np.unique(y, return_inverse=True)[1]
        self.support_ = np.zeros(x.shape[1], bool)
        self.support_[self._select(x[rows], labels[rows], groups[rows])] = True
        return self

    @abstractmethod
    def _select(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The indices of at least one feature."""

    def _get_support_mask(self) -> np.ndarray:
        return self.support_

    def to_step(self) -> Step:
        return step("columns", index=np.flatnonzero(self.support_))


class _Information:
    """Mutual information in bits, between features cut at their quartiles."""

    def __init__(self, x: np.ndarray) -> None:
        edges = np.quantile(x, np.linspace(0, 1, BINS + 1)[1:-1], axis=0)
        self.levels = (x > edges[:, None]).sum(axis=0, dtype=np.uint8)
        self.indicators = [(self.levels == level).astype(np.float32) for level in range(BINS)]
        self.entropy = entr([i.mean(axis=0) for i in self.indicators]).sum(axis=0) / np.log(2)

    def with_variable(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mutual information with `values`, and their symmetric uncertainty."""
        shares = np.eye(values.max() + 1, dtype=np.float32)[values].T / len(values)
        joint = entr([shares @ i for i in self.indicators]).sum(axis=(0, 1)) / np.log(2)
        both = self.entropy + entr(shares.sum(axis=1)).sum() / np.log(2)
        mutual = np.maximum(both - joint, 0)
        return mutual, 2 * mutual / np.maximum(both, 1e-9)


def information_gain(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _Information(x).with_variable(y)[0]


class InformationGain(Selector):
    """The best `keep` share of the features."""

    def __init__(self, keep: float = 0.25) -> None:
        self.keep = keep

    def _select(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        order = np.argsort(-information_gain(x, y), kind="stable")
        return order[: max(1, round(self.keep * len(order)))]


class CorrelationSelector(Selector):
    """Hall's CFS, with best-first search that ends after `patience` expansions without gain."""

    def __init__(self, patience: int = 5, max_features: int = 300) -> None:
        self.patience = patience
        self.max_features = max_features

    def _select(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        information = _Information(x)
        relevance = information.with_variable(y)[1]

        @cache
        def redundancy(feature: int) -> np.ndarray:
            return information.with_variable(information.levels[:, feature])[1]

        queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        seen = set()
        best_merit, best, stale = -1.0, (0,), 0
        while queue and stale < self.patience:
            subset = list(heapq.heappop(queue)[1])
            overlap = sum((redundancy(feature) for feature in subset), np.zeros(x.shape[1]))
            # overlap[subset] counts each member with itself, and each pair twice.
            merits = (relevance[subset].sum() + relevance) / np.sqrt(
                overlap[subset].sum() + 1 + 2 * overlap
            )
            merits[subset] = -np.inf
            stale += 1
            for feature in np.argsort(-merits, kind="stable")[: self.patience].tolist():
                larger = tuple(sorted([*subset, feature]))
                if feature in subset or larger in seen or len(larger) > self.max_features:
                    continue
                seen.add(larger)
                heapq.heappush(queue, (-merits[feature], larger))
                if merits[feature] > best_merit + 1e-5:
                    best_merit, best, stale = merits[feature], larger, 0  # type: ignore[assignment]
        return np.array(best)


class CorrelationAndGain(Selector):
    """The features that both CFS and information gain choose."""

    def _select(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        by_correlation = CorrelationSelector()._select(x, y, groups)
        both = np.intersect1d(by_correlation, InformationGain()._select(x, y, groups))
        return both if len(both) else by_correlation


class ParticleSwarm(Selector):
    """Binary particle swarm search for few errors with few features.

    The error is a nearest-centroid classifier's on inner folds of patients, since that scores
    the whole swarm in one matrix product.
    """

    def __init__(
        self,
        particles: int = 20,
        iterations: int = 40,
        size_cost: float = 0.01,
        random_state: int = 0,
    ) -> None:
        self.particles = particles
        self.iterations = iterations
        self.size_cost = size_cost
        self.random_state = random_state

    def _select(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
        x = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)).astype(np.float32)
        folds = assign_folds(y, groups, 3)
        splits = []
        for fold in np.unique(folds):
            members = np.eye(y.max() + 1, dtype=np.float32)[y[folds != fold]].T
            centroids = members @ x[folds != fold] / np.maximum(members.sum(1, keepdims=True), 1)
            splits.append((x[folds == fold], y[folds == fold], centroids))

        def cost(chosen: np.ndarray) -> np.ndarray:
            errors = np.zeros(len(chosen))
            for held, labels, centroids in splits:
                masked = chosen[:, None] * centroids  # (particles, classes, features)
                scores = np.tensordot(held, masked, (1, 2)) - (masked**2).sum(axis=2) / 2
                errors += (scores.argmax(axis=2) != labels[:, None]).sum(axis=0)
            total = (1 - self.size_cost) * errors / len(y) + self.size_cost * chosen.mean(axis=1)
            return np.where(chosen.any(axis=1), total, np.inf)

        random = np.random.default_rng(self.random_state)
        position = random.random((self.particles, x.shape[1]))
        # Among thousands of features, random starts are all alike: half start on the best-ranked.
        rank = np.argsort(np.argsort(-information_gain(x, y), kind="stable"))
        sizes = np.geomspace(1, x.shape[1], self.particles // 2)
        position[: len(sizes)] = (position[: len(sizes)] + (rank < sizes[:, None])) / 2
        velocity = np.zeros_like(position)
        own_best, own_cost = position.copy(), cost(position > 0.5)
        for _ in range(self.iterations):
            own_pull, swarm_pull = 1.5 * random.random((2, *position.shape))
            leader = own_best[own_cost.argmin()]
            velocity = (
                0.7 * velocity + own_pull * (own_best - position) + swarm_pull * (leader - position)
            )
            position = np.clip(position + velocity, 0, 1)
            now = cost(position > 0.5)
            own_best[now < own_cost] = position[now < own_cost]
            own_cost = np.minimum(own_cost, now)
        return np.flatnonzero(own_best[own_cost.argmin()] > 0.5)


SELECTORS: dict[str, type[Selector]] = {
    "cfs": CorrelationSelector,
    "gain": InformationGain,
    "cfs_gain": CorrelationAndGain,
    "pso": ParticleSwarm,
}
