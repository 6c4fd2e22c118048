"""Paired tests between two models on the same cases, and agreement among many."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, chdtrc, stdtr

from lesionboard.evaluation import intervals
from lesionboard.evaluation.metrics import confusion, scores
from lesionboard.evaluation.summary import Cohort, Estimate
from lesionboard.spec import Spec

EXACT_BELOW = 25  # discordant pairs


class Difference(Estimate):
    p: float


class Comparison(Spec):
    """One model's scores less another's. Patients are the unit throughout."""

    accuracy: Difference
    log_loss: Difference
    auc: Difference | None = None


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
    chances = np.ones(1)  # of each total of the gains that come out positive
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


def compare(cohort: Cohort, probabilities: np.ndarray, reference: np.ndarray) -> Comparison:
    labels, patients = cohort.labels, cohort.patients
    ours, theirs = (scores(labels, p) for p in (probabilities, reference))
    drawn, drawn_reference = (
        intervals.bootstrap(labels, p, patients) for p in (probabilities, reference)
    )
    people = intervals.effective_patients(patients)
    differences = {}
    for name in Comparison.model_fields.keys() & ours.keys():
        value, samples = ours[name] - theirs[name], drawn[name] - drawn_reference[name]
        if name == "accuracy":
            p = sign_flip(
                probabilities.argmax(1) == labels, reference.argmax(1) == labels, patients
            )
        elif people < 2 or not np.nanstd(samples):
            p = 1.0
        else:
            error = np.nanstd(samples) * np.sqrt(people / (people - 1))
            p = 2 * float(stdtr(people - 1, -abs(value) / error))
        estimate = Estimate.within(value, intervals.percentile_interval(samples, people))
        differences[name] = Difference(**dict(estimate), p=p)
    return Comparison(**differences)


def agreement(probabilities: np.ndarray) -> dict[str, list[list[float]]]:
    """Between members' predicted classes. Pearson's depends on the order of classes; kappa does not."""
    predicted = probabilities.argmax(axis=2).T
    centred = predicted - predicted.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)

    def kappa(one: int, other: int) -> float:
        shares = confusion(predicted[one], probabilities[:, other]) / predicted.shape[1]
        by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float((np.trace(shares) - by_chance) / (1 - by_chance)) if by_chance < 1 else 1.0

    members = range(len(predicted))
    return {
        "pearson": (unit @ unit.T).tolist(),
        "kappa": [[kappa(a, b) for b in members] for a in members],
    }
