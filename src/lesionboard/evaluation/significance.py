"""Paired tests between two models on the same cases, and agreement among many."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, chdtrc, stdtr

from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.intervals import effective_patients
from lesionboard.evaluation.metrics import bootstrap, confusion, scores
from lesionboard.spec import Spec

EXACT_BELOW = 25  # discordant pairs


class Difference(Estimate):
    p: float | None  # None where the patients are too few for a test


class Comparison(Spec):
    """The differences between two models' scores, with patients as the unit of analysis."""

    accuracy: Difference  # by the most probable class, which no choice of threshold moves
    log_loss: Difference
    auc: Difference | None = None

    def of(self, score: str) -> Difference | None:
        return getattr(self, score.removeprefix("most_probable_"))


def mcnemar(right: np.ndarray, other_right: np.ndarray) -> float:
    """Exact with few discordant pairs; else the liver paper's uncorrected chi-square."""
    wins, losses = int((right & ~other_right).sum()), int((~right & other_right).sum())
    if wins + losses < EXACT_BELOW:
        return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    return float(chdtrc(1, (wins - losses) ** 2 / (wins + losses)))


def sign_flip(right: np.ndarray, other_right: np.ndarray, patients: np.ndarray) -> float:
    """McNemar's test with patients as the unit: each one's net gain may take either sign.

    With one case a patient it is the exact McNemar test.
    """
    place = np.unique(patients, return_inverse=True)[1]
    gains = np.bincount(place, right.astype(int) - other_right).astype(int)
    sizes, counts = np.unique(np.abs(gains[gains != 0]), return_counts=True)
    chances = np.ones(1)  # the probability of each total of the positive gains
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        spread = np.zeros(size * count + 1)
        spread[::size] = np.diff(bdtr(np.arange(count + 1), count, 0.5), prepend=0)
        chances = np.convolve(chances, spread)
    smaller_side = min(gains[gains > 0].sum(), -gains[gains < 0].sum())
    return min(1.0, 2 * float(chances[: smaller_side + 1].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def paired_difference(value: float, resampled: np.ndarray, people: float) -> Difference:
    """From its bootstrap over patients, of whom the rarest class has `people`."""
    estimate, p = Estimate.resampled(value, resampled, people), None
    if estimate.low is not None:
        error = np.nanstd(resampled) * np.sqrt(people / (people - 1))
        p = 2 * float(stdtr(people - 1, -abs(value) / error))
    return Difference(**dict(estimate), p=p)


def compare(cohort: Cohort, probabilities: np.ndarray, reference: np.ndarray) -> Comparison:
    labels, patients, models = cohort.labels, cohort.patients, (probabilities, reference)
    ours, theirs = (scores(labels, p, p.argmax(axis=1)) for p in models)
    drawn, drawn_reference = (bootstrap(labels, p, patients, p.argmax(axis=1)) for p in models)
    rarest = cohort.rarest_class_patients
    differences = {}
    for name in Comparison.model_fields.keys() & ours.keys():
        value, resampled = ours[name] - theirs[name], drawn[name] - drawn_reference[name]
        people = effective_patients(patients) if name == "accuracy" else rarest
        differences[name] = paired_difference(value, resampled, people)
    right, other_right = (each.argmax(axis=1) == labels for each in models)
    exact = {"p": sign_flip(right, other_right, patients)}
    differences["accuracy"] = differences["accuracy"].model_copy(update=exact)
    return Comparison(**differences)


def agreement(probabilities: np.ndarray) -> dict[str, list[list[float]]]:
    """Between members' predicted classes. Pearson's depends on the order of classes; kappa does not."""
    predicted = probabilities.argmax(axis=2).T
    centred = predicted - predicted.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)

    def kappa(one: int, other: int) -> float:
        shares = confusion(predicted[one], predicted[other], probabilities.shape[2]) / len(
            probabilities
        )
        by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else 1.0

    members = range(len(predicted))
    return {
        "pearson": (unit @ unit.T).tolist(),
        "kappa": [[kappa(a, b) for b in members] for a in members],
    }
