"""Fitting an additive model, and choosing its inputs and penalty by nested cross-validation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from itertools import combinations

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from lesionboard.data.clinical_checks import FEWEST_PATIENTS
from lesionboard.inference.additive import Additive, Effect, Terms
from lesionboard.inference.steps.operations import log, softmax
from lesionboard.learners.folds import standard_error

# A value past the outer knots counts as at them, so that a typing slip has a bounded effect.
QUANTILES = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
PENALTIES = (1024, 256, 64, 16, 4, 1, 0.25)
CALIBRATION_PENALTY = 4
BEND_SCALE, CATEGORY_SCALE = 0.7, 1.5  # the prior's width, against a straight line's
MOST_LEVELS = 50


def _effect(name: str, values: np.ndarray, patients: np.ndarray) -> tuple[Effect, np.ndarray]:
    """The variable with no log odds yet, and the shapes that they are a sum of."""
    if values.dtype.kind == "U":
        levels = common_levels(values, patients)
        return Effect(name=name, kind="category", levels=levels), CATEGORY_SCALE * np.eye(
            len(levels)
        )
    if not len(known := values[~np.isnan(values)]):
        return Effect(name=name, kind="number"), np.zeros((0, 0))
    knots, tied = np.unique(np.quantile(known, QUANTILES), return_inverse=True)
    # Straight in the normal score, so that a skewed laboratory value needs no transform.
    line = np.bincount(tied, ndtri(QUANTILES)) / np.bincount(tied)
    bends = BEND_SCALE * np.tri(len(knots), len(knots) - 1, -1)
    return Effect(name=name, kind="number", knots=knots.tolist()), np.column_stack([line, bends])


def common_levels(
    values: np.ndarray, patients: np.ndarray, most: int = MOST_LEVELS
) -> tuple[str, ...]:
    """The categories that enough patients share. A rarer one could single a person out."""
    pairs = set(zip(values.tolist(), patients.tolist(), strict=True))
    levels, people = np.unique([level for level, _ in pairs if level], return_counts=True)
    commonest = np.argsort(-people, kind="stable")[:most]
    return tuple(sorted(levels[commonest[people[commonest] >= FEWEST_PATIENTS]].tolist()))


def fit_additive(terms: Terms, labels: np.ndarray, patients: np.ndarray) -> Iterator[Additive]:
    """A model for each penalty, the strongest first. With no variables there is only one."""
    from scipy.optimize import minimize  # slow to import, and most commands fit nothing

    classes = terms.start.shape[1]
    effects, columns = [], [terms.share[:, None]]
    for name, values in terms.values.items():
        effect, shapes = _effect(name, values, patients)
        basis = effect.basis(values)
        # Centred, so that a missing value counts as a typical one.
        shapes = shapes - basis.sum(axis=0) @ shapes / max(basis.sum(), 1)
        effects.append((effect, shapes))
        columns.append(basis @ shapes)
    design, truth = np.hstack(columns), np.eye(classes)[labels]
    shifts = np.stack([terms.share[:, None] * terms.start, *terms.shifts.values()], axis=2)
    count = shifts.shape[2]
    prior = np.zeros(classes)
    if not np.ptp(terms.start):  # there is no earlier answer to start from
        prior = np.log((truth.sum(axis=0) + 1) / (len(labels) + classes))

    def objective(parameters: np.ndarray, strength: np.ndarray) -> tuple[float, np.ndarray]:
        weights, table = parameters[:count], parameters[count:].reshape(-1, classes)
        shares = softmax(terms.start + prior + shifts @ weights + design @ table)
        error = shares - truth
        loss = -np.log(shares[truth > 0] + 1e-300).sum() + strength @ parameters**2 / 2
        gradient = np.append(error.ravel() @ shifts.reshape(-1, count), design.T @ error)
        return loss / len(labels), (gradient + strength * parameters) / len(labels)

    found = np.zeros(count + design.shape[1] * classes)
    for penalty in PENALTIES if terms.values else PENALTIES[:1]:
        strength = np.full(len(found), float(penalty))
        strength[[0, *range(count, count + classes)]] = CALIBRATION_PENALTY
        found = minimize(objective, found, (strength,), "L-BFGS-B", jac=True, tol=1e-7).x
        ends = np.cumsum([column.shape[1] for column in columns])[:-1]
        offsets, *tables = np.split(found[count:].reshape(-1, classes), ends)
        yield Additive(
            prior=prior.tolist(),
            offsets=offsets[0].tolist(),
            slope=found[0],
            weights=dict(zip(terms.shifts, found[1:count].tolist(), strict=True)),
            effects=tuple(
                effect.model_copy(update={"log_odds": tuple(map(tuple, (shapes @ own).tolist()))})
                for (effect, shapes), own in zip(effects, tables, strict=True)
            ),
        )


@dataclass
class Choice:
    name: str
    model: Additive  # fitted on every case
    nested: (
        np.ndarray
    )  # each block's probabilities, from a choice and a fit that were made without it
    losses: dict[str, float]  # each candidate's log loss, on cases that it was not fitted on


def choose_additive(
    candidates: Mapping[str, Terms], labels: np.ndarray, patients: np.ndarray, blocks: np.ndarray
) -> Choice:
    """The first candidate stays unless another is better by a standard error. Needs three blocks."""
    numbers = np.unique(blocks).tolist()
    final: dict[str, list[Additive]] = {}
    # By the blocks left out of the fit and the candidate, as (penalties, left-out cases, classes).
    answers: dict[tuple[tuple[int, ...], str], np.ndarray] = {}
    import_module(
        "scipy.optimize"
    )  # so that the limit reaches its BLAS, whose threads only spin here
    with threadpool_limits(1):
        for left_out in (each for count in (0, 1, 2) for each in combinations(numbers, count)):
            held = np.isin(blocks, left_out)
            for name, terms in candidates.items():
                models = list(fit_additive(terms.subset(~held), labels[~held], patients[~held]))
                final.setdefault(name, models)
                if left_out:
                    unseen = terms.subset(held)
                    answers[left_out, name] = np.array([model(unseen) for model in models])

    def without(block: int, others: tuple[int, ...], name: str) -> np.ndarray:
        left_out = tuple(sorted((block, *others)))
        return answers[left_out, name][:, blocks[np.isin(blocks, left_out)] == block]

    def choose(*outer: int) -> tuple[str, int, dict[str, float]]:
        inner = [block for block in numbers if block not in outer]
        rows = np.concatenate([np.flatnonzero(blocks == block) for block in inner])
        penalty, losses = {}, {}
        for name in candidates:
            shares = np.concatenate([without(block, outer, name) for block in inner], axis=1)
            each = -log(shares[:, np.arange(len(rows)), labels[rows]])
            penalty[name] = int(each.mean(axis=1).argmin())
            losses[name] = each[penalty[name]]
        first, means = next(iter(losses)), {n: float(own.mean()) for n, own in losses.items()}
        errors = {
            n: standard_error(own - losses[first], patients[rows]) for n, own in losses.items()
        }
        better = [name for name in means if means[name] + errors[name] < means[first]]
        name = min(better, key=means.__getitem__, default=first)
        return name, penalty[name], means

    nested = np.zeros(next(iter(candidates.values())).start.shape)
    for block in numbers:
        name, penalty, _ = choose(block)
        nested[blocks == block] = without(block, (), name)[penalty]
    name, penalty, losses = choose()
    return Choice(name, final[name][penalty], nested, losses)
