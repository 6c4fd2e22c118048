"""The model against a radiologist, on the cases that both have read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lesionboard.data.case import Opinion
from lesionboard.data.labels import label_key
from lesionboard.evaluation import intervals
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.curves import roc_curve
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.metrics import one_against_rest_auc
from lesionboard.evaluation.significance import Difference, paired_difference, sign_flip
from lesionboard.inference.additive import Terms
from lesionboard.learners.additive import choose_additive
from lesionboard.learners.folds import assign_folds
from lesionboard.spec import Spec

MOST_POINTS = 10
FOLDS = 5
FEWEST_PATIENTS = 10


class ReaderPoint(Spec):
    """One of the reader's cut-offs."""

    said: str
    sensitivity: Estimate
    specificity: Estimate
    model_specificity: Estimate  # at that sensitivity or more
    gain: Difference  # in specificity


class Contest(Spec):
    """One score of the reader, of the model, and of a regression on both."""

    reader: Estimate
    model: Estimate
    together: Estimate
    model_gain: Difference  # over the reader
    together_gain: Difference  # likewise


class ReaderComparison(Spec):
    unit: str
    compared: int
    unread: int  # with no score, or one that has no rank
    scores: dict[str, Contest]  # auc with a positive class, and accuracy for diagnoses
    points: list[ReaderPoint]
    curves: dict[str, list[list[float]]]


@dataclass
class _Resampled:
    """Statistics of the cases as they are, and of each resample of their patients."""

    cohort: Cohort

    def __call__(self, statistic: Callable[[np.ndarray], np.ndarray]) -> tuple[float, np.ndarray]:
        patients = self.cohort.patients
        drawn = map(statistic, intervals.patient_weights(patients, intervals.RESAMPLES))
        return float(statistic(np.ones((1, len(patients))))[0]), np.concatenate(list(drawn))

    def share(self, hits: np.ndarray, among: np.ndarray) -> tuple[Estimate, np.ndarray]:
        value, drawn = self(lambda weights: _share(weights, hits, among))
        interval = intervals.share_interval(value, drawn, self.cohort.patients[among])
        return Estimate.within(value, interval), drawn

    def auc(self, positive: np.ndarray, scores: np.ndarray) -> tuple[Estimate, np.ndarray]:
        value, drawn = self(lambda weights: one_against_rest_auc(positive, scores, weights))
        sides = self.cohort.patients[positive], self.cohort.patients[~positive]
        return Estimate.within(value, intervals.auc_interval(value, drawn, *sides)), drawn

    def gain(
        self, ours: tuple[Estimate, np.ndarray], base: tuple[Estimate, np.ndarray]
    ) -> Difference:
        people = self.cohort.rarest_class_patients
        return paired_difference(ours[0].value - base[0].value, ours[1] - base[1], people)

    def contest(self, each: Sequence[tuple[Estimate, np.ndarray]]) -> Contest:
        reader, model, together = each
        return Contest(
            reader=reader[0],
            model=model[0],
            together=together[0],
            model_gain=self.gain(model, reader),
            together_gain=self.gain(together, reader),
        )


def _share(weights: np.ndarray, hits: np.ndarray, among: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return weights @ (hits & among) / (weights @ among)


def specificity_at(
    sensitivity: np.ndarray, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """At the highest cut-off that reaches each weighting's sensitivity."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found, alarms = (
        np.pad(np.cumsum((weights * side)[:, order], axis=1)[:, ends], ((0, 0), (1, 0)))
        for side in (positive, ~positive)
    )
    cut = (found >= sensitivity[:, None] * found[:, -1:] - 1e-9).argmax(axis=1)
    with np.errstate(invalid="ignore"):
        return 1 - alarms[np.arange(len(cut)), cut] / alarms[:, -1]


def compare_reader(
    cohort: Cohort, probabilities: np.ndarray, opinions: Sequence[Opinion | None], unit: str
) -> ReaderComparison | None:
    """None where too few cases were read."""
    given = {index: own for index, own in enumerate(opinions) if own}
    # Pooled data sets may give scores in one, and diagnoses in another.
    scored = 2 * sum(own.rank is not None for own in given.values()) > len(given)
    read = {index: own for index, own in given.items() if scored == (own.rank is not None)}
    cohort, probabilities = cohort.subset(list(read)), probabilities[list(read)]
    labels, index = cohort.labels, cohort.positive_index
    if len(set(cohort.patients)) < FEWEST_PATIENTS or len(set(labels)) < 2:
        return None
    said, resampled = np.array([own.said for own in read.values()]), _Resampled(cohort)
    values = np.array([own.rank for own in read.values()]) if scored else said
    together = _together(cohort, probabilities, values)
    scores, points, curves = {}, [], {}
    if index is not None and index in labels:
        positive, ours = labels == index, probabilities[:, index]
        ranks = values if scored else (said == label_key(cohort.classes[index])).astype(float)
        models = {"reader": ranks, "model": ours, "together": together[:, index]}
        scores["auc"] = resampled.contest([resampled.auc(positive, s) for s in models.values()])
        curves = {name: roc_curve(positive, s).round(4).tolist() for name, s in models.items()}
        for cut in _cuts(ranks):
            name = f"{said[ranks == cut][0]} or more" if scored else cohort.classes[index]
            points.append(_point(resampled, name, ranks >= cut, positive, ours))
    if not scored:
        truth = np.array([label_key(name) for name in cohort.classes])[labels]
        right = [said == truth, *(p.argmax(axis=1) == labels for p in (probabilities, together))]
        contest = resampled.contest([resampled.share(r, np.ones(len(r), bool)) for r in right])
        exact = {
            name: getattr(contest, name).model_copy(
                update={"p": sign_flip(r, right[0], cohort.patients)}
            )
            for name, r in zip(("model_gain", "together_gain"), right[1:], strict=True)
        }
        scores["most_probable_accuracy"] = contest.model_copy(update=exact)
    return ReaderComparison(
        unit=unit,
        compared=len(read),
        unread=len(opinions) - len(read),
        scores=scores,
        points=points,
        curves=curves,
    )


def _together(cohort: Cohort, probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each fold of patients is answered by a regression that was fitted on the others."""
    terms = Terms.of(probabilities, [{}] * len(values), {})
    terms.share[:], terms.values = 1, {"reader": values}
    folds = assign_folds(cohort.labels, cohort.patients, FOLDS)
    return choose_additive({"both": terms}, cohort.labels, cohort.patients, folds).nested


def _cuts(ranks: np.ndarray) -> np.ndarray:
    cuts = np.unique(ranks)[1:]
    if len(cuts) <= MOST_POINTS:
        return cuts
    shares = np.arange(1, MOST_POINTS + 1) / (MOST_POINTS + 1)
    return np.unique(np.quantile(ranks[ranks >= cuts[0]], shares, method="lower"))


def _point(
    resampled: _Resampled, name: str, called: np.ndarray, positive: np.ndarray, ours: np.ndarray
) -> ReaderPoint:
    specificity = resampled.share(~called, ~positive)
    value, drawn = resampled(
        lambda weights: specificity_at(_share(weights, called, positive), positive, ours, weights)
    )
    model = Estimate.resampled(value, drawn, resampled.cohort.rarest_class_patients)
    return ReaderPoint(
        said=name,
        sensitivity=resampled.share(called, positive)[0],
        specificity=specificity[0],
        model_specificity=model,
        gain=resampled.gain((model, drawn), specificity),
    )
