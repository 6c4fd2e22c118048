"""Everything that is reported about one model on one set of cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lesionboard.evaluation import intervals
from lesionboard.evaluation.metrics import RATES, confusion, weighted_scores
from lesionboard.spec import Spec

LOSSES = ("log_loss", "brier", "calibration_error")
MAX_SUBGROUP_LEVELS = 12
SUBGROUP_RESAMPLES = 200


class Estimate(Spec):
    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def within(cls, value: float, interval: tuple[float, float]) -> Self:
        if np.isnan(interval).any():
            return cls(value=value)
        return cls(value=value, low=min(interval[0], value), high=max(interval[1], value))

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.3f} to {self.high:.3f})"
        return f"{self.value:.3f}{interval}"


class Scores(Spec):
    cases: int
    patients: int
    metrics: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]
    confusion: list[list[int]]


class Summary(Scores):
    positive_class: str | None = None
    per_lesion: Scores | None = None
    per_patient: Scores | None = None
    mixed_label_patients: list[str] = []
    subgroups: dict[str, dict[str, Scores]] = {}


@dataclass
class Cohort:
    """The labelled cases that are scored."""

    classes: Sequence[str]
    labels: np.ndarray
    patients: np.ndarray  # text; a case with no id has one of its own
    positive: str | None = None
    lesions: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    def subset(self, keep: Any) -> "Cohort":
        lesions = None if self.lesions is None else self.lesions[keep]
        columns = {name: values[keep] for name, values in self.columns.items()}
        return Cohort(
            self.classes, self.labels[keep], self.patients[keep], self.positive, lesions, columns
        )

    @property
    def positive_index(self) -> int | None:
        return list(self.classes).index(self.positive) if self.positive else None

    @property
    def independent(self) -> bool:
        return len(np.unique(self.patients)) == len(self.patients)


def score(
    cohort: Cohort, probabilities: np.ndarray, resamples: int = intervals.RESAMPLES
) -> Scores:
    labels, patients = cohort.labels, cohort.patients
    found = weighted_scores(labels, probabilities, np.ones((1, len(labels))))
    samples = intervals.bootstrap(labels, probabilities, patients, resamples)
    matrix, independent = confusion(labels, probabilities), cohort.independent

    def estimate(name: str, value: float, drawn: np.ndarray, counted: np.ndarray) -> Estimate:
        """`counted` marks the cases whose number limits the score's precision."""
        people = intervals.effective_patients(patients[counted])
        if name in LOSSES:
            return Estimate.within(value, intervals.percentile_interval(drawn, people))
        if name in ("accuracy", "precision", "npv", "sensitivity", "specificity") and independent:
            return Estimate.within(value, intervals.wilson(value * counted.sum(), counted.sum()))
        trials = np.inf if "auc" in name or "macro" in name or name == "f1" else counted.sum()
        return Estimate.within(value, intervals.share_interval(value, drawn, people, trials))

    everyone = np.ones(len(labels), bool)
    metrics = {
        name: estimate(name, values[0], samples[name], everyone)
        for name, values in found.items()
        if values.ndim == 1 and np.isfinite(values[0])
    }
    per_class = {}
    for index, label in enumerate(cohort.classes):
        true, said = labels == index, probabilities.argmax(axis=1) == index
        counted = {
            "precision": said,
            "npv": ~said,
            "sensitivity": true,
            "specificity": ~true,
            "f1": true | said,
        }
        per_class[label] = {
            name: estimate(
                name, value, samples[f"class_{name}"][:, index], counted.get(name, everyone)
            )
            for name in (*RATES, "auc")
            if np.isfinite(value := found[f"class_{name}"][0, index])
        }
    if cohort.positive:
        metrics |= {name: e for name, e in per_class[cohort.positive].items() if name in RATES}
    return Scores(
        cases=len(labels),
        patients=len(np.unique(patients)),
        metrics=metrics,
        per_class=per_class,
        confusion=matrix.tolist(),
    )


def summarise(cohort: Cohort, probabilities: np.ndarray) -> Summary:
    per_patient, mixed = _pooled(cohort, probabilities, cohort.patients)
    per_lesion = (
        None if cohort.lesions is None else _pooled(cohort, probabilities, cohort.lesions)[0]
    )
    subgroups = {
        name: {
            level: score(
                cohort.subset(levels == level), probabilities[levels == level], SUBGROUP_RESAMPLES
            )
            for level in np.unique(levels).tolist()
        }
        for name, values in cohort.columns.items()
        if (levels := _subgroup_levels(values)) is not None
    }
    return Summary(
        **dict(score(cohort, probabilities)),
        positive_class=cohort.positive,
        per_lesion=per_lesion,
        per_patient=per_patient,
        mixed_label_patients=mixed,
        subgroups=subgroups,
    )


def mean_by(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row for each distinct key, and each row's place among those."""
    place = np.unique(keys, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(place, column) for column in values.T])
    return sums / np.bincount(place)[:, None], place


def _pooled(
    cohort: Cohort, probabilities: np.ndarray, keys: np.ndarray
) -> tuple[Scores | None, list[str]]:
    """Scores of the mean probabilities for each key, less the keys with mixed labels, which are listed."""
    names, first = np.unique(keys, return_index=True)
    if len(names) == len(keys):
        return None, []
    pure = mean_by(keys, np.eye(len(cohort.classes))[cohort.labels])[0].max(axis=1) == 1
    means = mean_by(keys, probabilities)[0]
    return score(cohort.subset(first[pure]), means[pure]) if pure.any() else None, names[
        ~pure
    ].tolist()


def _subgroup_levels(values: np.ndarray) -> np.ndarray | None:
    """A column's values; for many numbers, its thirds; for many words, the commonest and the rest."""
    distinct, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= MAX_SUBGROUP_LEVELS:
        return np.where(values == "", "(empty)", values) if len(distinct) > 1 else None
    try:
        numbers = np.array([float(value.replace(",", ".") or "nan") for value in distinct])[place]
    except ValueError:
        common = np.argsort(-counts, kind="stable")[: MAX_SUBGROUP_LEVELS - 1]
        common = common[counts[common] >= max(5, len(values) / 100)]
        return np.where(np.isin(place, common), values, "(other)") if len(common) else None
    low, high = np.nanquantile(numbers, [1 / 3, 2 / 3])
    names = [f"{low:g} or less", f"{low:g} to {high:g}", f"over {high:g}"]
    return np.select([numbers <= low, numbers <= high, numbers > high], names, "(empty)")
