"""Choosing one ensemble, and scoring that selection by nested cross-validation."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from lesionboard.data.shortcuts import Strata, balancing_repeats
from lesionboard.ensemble.calibration import Calibration, fit_calibration
from lesionboard.ensemble.combiners import COMBINERS
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.pruning import Candidate, fit_candidates
from lesionboard.ensemble.records import BALANCED, BEST_MEMBER
from lesionboard.ensemble.settings import Ensembling
from lesionboard.errors import DataError, ParamsError
from lesionboard.inference.steps.operations import log
from lesionboard.learners.folds import assign_folds, standard_error
from lesionboard.runtime import Progress, in_threads, quietly

BLOCKS = 5
# Standard errors. The best of many candidates is flattered, and one site's loss is a poor guide to another's.
REFUTED_AT = 3


@dataclass
class Standing:
    calibration: Calibration
    loss: float  # log loss after calibration
    error: float  # standard error, over patients, of its gap to the best candidate


@dataclass
class Selection:
    candidates: dict[str, Candidate]  # fitted on all cases
    cross_fitted: dict[
        str, np.ndarray
    ]  # each one's probabilities for cases that it was not fitted on
    standings: dict[str, Standing]
    chosen: str
    nested: np.ndarray  # calibrated probabilities from nested cross-validation
    nested_best_member: np.ndarray
    blocks: np.ndarray


@dataclass
class _Round:
    """The candidates that were fitted without some blocks, and their probabilities for those."""

    candidates: dict[str, Candidate]
    held: np.ndarray
    probabilities: dict[str, np.ndarray]


def _blocks(labels: np.ndarray, groups: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
    """The cross-validation blocks: the members' own folds, if there are the three that nesting needs."""
    if len(np.unique(groups)) < 6:
        raise DataError("Ensembles cannot be compared on fewer than 6 patients: add cases")
    if folds is None or len(np.unique(folds)) < 3:
        return assign_folds(labels, groups, BLOCKS)
    return np.unique(folds, return_inverse=True)[1] % BLOCKS


def select(
    pool: Pool,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray | None,
    settings: Ensembling,
    seed: int = 0,
    progress: Progress = quietly,
    strata: Strata | None = None,
) -> Selection:
    """Losses are compared with the classes balanced within any of `strata` that is a shortcut."""
    cheapest = min(pool.cost([member]) for member in range(len(pool.names)))
    if settings.latency_ms and cheapest > settings.latency_ms:
        raise ParamsError(f"The cheapest member takes about {cheapest:.1f} ms: raise latency_ms")
    blocks = _blocks(labels, groups, folds)
    numbers = np.unique(blocks).tolist()

    def fit_without(left_out: tuple[int, ...]) -> _Round:
        held = np.isin(blocks, left_out)
        candidates = {
            c.name: c for c in fit_candidates(pool, ~held, labels, groups, settings, seed)
        }
        x = pool.probabilities[held]
        return _Round(
            candidates, held, {n: c.predict(x) for n, c in candidates.items() if left_out}
        )

    # One fit without blocks a and b serves twice: as a's inner fold b, and as b's inner fold a.
    plans = [left_out for count in (0, 1, 2) for left_out in combinations(numbers, count)]
    rounds = {}
    with threadpool_limits(1):
        for left_out, finished in zip(plans, in_threads(fit_without, plans), strict=True):
            rounds[left_out] = finished
            progress(len(rounds), len(plans))

        def choose_without(*outer: int) -> tuple[dict[str, np.ndarray], dict[str, Standing], str]:
            inside, candidates = ~np.isin(blocks, outer), rounds[outer].candidates
            cross_fitted = {name: np.zeros(pool.probabilities[:, 0].shape) for name in candidates}
            for block in set(numbers) - set(outer):
                inner = rounds[tuple(sorted((*outer, block)))]
                for name, values in inner.probabilities.items():
                    cross_fitted[name][blocks == block] = values[blocks[inner.held] == block]
            cross_fitted = {name: values[inside] for name, values in cross_fitted.items()}
            allowed = _allowed(candidates, pool, settings)
            cases = labels[inside], groups[inside]
            repeats = balancing_repeats(
                {n: own[inside] for n, own in (strata or {}).items()}, *cases
            )
            standings = _standings(cross_fitted, *cases, repeats / repeats.mean(), allowed)
            return cross_fitted, standings, _choice(allowed, standings, pool)

        cross_fitted, standings, chosen = choose_without()
        nested, nested_best = np.zeros((2, *pool.probabilities[:, 0].shape))
        for block in numbers:
            _, inner_standings, inner_choice = choose_without(block)
            outer = rounds[(block,)]
            for target, name in ((nested, inner_choice), (nested_best, BEST_MEMBER)):
                target[outer.held] = inner_standings[name].calibration(outer.probabilities[name])
    return Selection(
        rounds[()].candidates, cross_fitted, standings, chosen, nested, nested_best, blocks
    )


def _allowed(candidates: dict[str, Candidate], pool: Pool, settings: Ensembling) -> list[Candidate]:
    budget = settings.latency_ms or np.inf
    affordable = [c for c in candidates.values() if pool.cost(c.members) <= budget]
    size = min(settings.min_size, max(len(candidate.members) for candidate in affordable))
    return [candidate for candidate in affordable if len(candidate.members) >= size]


def _standings(
    cross_fitted: dict[str, np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    allowed: list[Candidate],
) -> dict[str, Standing]:
    calibrations = {name: fit_calibration(values, labels) for name, values in cross_fitted.items()}
    losses = {
        name: -weights * log(calibrations[name](values)[np.arange(len(labels)), labels])
        for name, values in cross_fitted.items()
    }
    best = min((losses[candidate.name] for candidate in allowed), key=np.mean)
    return {
        name: Standing(calibrations[name], float(loss.mean()), standard_error(loss - best, groups))
        for name, loss in losses.items()
    }


def _choice(allowed: list[Candidate], standings: dict[str, Standing], pool: Pool) -> str:
    best = min(standings[candidate.name].loss for candidate in allowed)

    def within(name: str, errors: float) -> bool:
        return standings[name].loss <= best + errors * standings[name].error + 1e-12

    tied = [candidate for candidate in allowed if within(candidate.name, 1)]
    if not any(candidate.name == BALANCED for candidate in allowed):
        return _cheapest(tied, standings, pool)
    for name in (BALANCED, f"soft-top{len(pool.names)}"):  # these have nothing fitted
        if name in standings and within(name, REFUTED_AT):
            return name
    return max(tied, key=lambda c: (len(c.members), -standings[c.name].loss)).name


def _cheapest(tied: list[Candidate], standings: dict[str, Standing], pool: Pool) -> str:
    complexity = {name: index for index, name in enumerate(COMBINERS)}

    def price(candidate: Candidate) -> tuple[float, int, float]:
        kind = complexity.get(candidate.combiner_name, len(complexity))
        return round(pool.cost(candidate.members), 6), kind, standings[candidate.name].loss

    return min(tied, key=price).name
