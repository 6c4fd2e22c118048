"""Candidate ensembles: the ranking sweep, greedy selection, and selection under a latency budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from lesionboard.ensemble.combiners import create_combiner
from lesionboard.ensemble.combiners.base import Combiner, accuracies
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.records import BALANCED, BEST_MEMBER
from lesionboard.ensemble.settings import Ensembling
from lesionboard.inference.steps.operations import log

GREEDY_STEPS = 25


@dataclass
class Candidate:
    name: str
    combiner_name: str
    pruning: str
    members: list[int]
    combiner: Combiner
    steps: list[tuple[int, float]] = field(default_factory=list)  # of greedy selection

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        return self.combiner.predict_proba(probabilities[:, self.members])


def rank_members(probabilities: np.ndarray, labels: np.ndarray, by: str) -> list[int]:
    loss = -log(probabilities[np.arange(len(labels)), :, labels]).mean(axis=0)
    keys = (loss, -accuracies(probabilities, labels)) if by == "accuracy" else (loss,)
    return np.lexsort(keys).tolist()


def greedy_steps(
    true_class: np.ndarray, pool: Pool, budget: float | None
) -> list[tuple[int, float]]:
    """Caruana's selection with replacement: each pick, and the log loss after it.

    `true_class` is (cases, members).
    """
    members, total = range(true_class.shape[1]), np.zeros(len(true_class))
    steps: list[tuple[int, float]] = []
    for size in range(1, GREEDY_STEPS + 1):
        losses = -log((total[:, None] + true_class) / size).mean(axis=0)
        if budget is not None:
            chosen = sorted({pick for pick, _ in steps})
            losses[[pool.cost([*chosen, member]) > budget for member in members]] = np.inf
        pick = int(losses.argmin())
        total += true_class[:, pick]
        steps.append((pick, float(losses[pick])))
    return steps


def fit_candidates(
    pool: Pool,
    cases: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    settings: Ensembling,
    seed: int,
) -> Iterator[Candidate]:
    """Every candidate, ranked, selected and fitted on `cases` alone."""
    x, y, groups = pool.probabilities[cases], labels[cases], groups[cases]
    options = settings.model_dump() | {"random_state": seed}

    def fitted(name: str, kind: str, pruning: str, members: list[int], combiner: Any) -> Candidate:
        return Candidate(
            name, kind, pruning, members, clone(combiner).fit(x[:, members], y, groups)
        )

    ranked = rank_members(x, y, settings.rank_by)
    yield fitted(BEST_MEMBER, "soft", "rank", ranked[:1], create_combiner("soft"))
    if len(ranked) == 1:
        return
    if settings.prefer == "balanced":
        vote = create_combiner("soft", weights=[pool.balanced_weights()[m] for m in ranked])
        yield fitted(BALANCED, "weighted", "none", ranked, vote)
    sizes = [
        size for size in range(2, len(ranked)) if settings.sizes is None or size in settings.sizes
    ]
    for kind in settings.combiners:
        combiner = create_combiner(kind, **options).tuned(x[:, ranked], y, groups)
        for size in [*(sizes if "rank" in settings.pruning else []), len(ranked)]:
            yield fitted(f"{kind}-top{size}", kind, "rank", ranked[:size], combiner)
    budgets = {"greedy": None} if "greedy" in settings.pruning else dict[str, Any]()
    for name, budget in (
        budgets | ({"budget": settings.latency_ms} if settings.latency_ms else {})
    ).items():
        steps = greedy_steps(x[np.arange(len(y)), :, y], pool, budget)
        picks, losses = zip(*steps, strict=True)
        best = int(np.argmax(np.array(losses) < min(losses) + 1e-12))
        counts = np.bincount(picks[: best + 1], minlength=len(ranked))
        members = [member for member in ranked if counts[member]]
        combiner = create_combiner("soft", weights=counts[members].tolist())
        yield replace(fitted(name, "weighted", name, members, combiner), steps=steps)
    for name, fixed in settings.fixed.items():
        members = [pool.names.index(member) for member in fixed.members]
        yield fitted(
            name, fixed.combiner, "fixed", members, create_combiner(fixed.combiner, **options)
        )
