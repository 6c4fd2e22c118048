"""Everything that is reported about one model on one set of cases."""

import numpy as np

from lesionboard.evaluation import intervals
from lesionboard.evaluation.calibration import slope_and_intercept
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.metrics import RATES, bootstrap, confusion, weighted_scores
from lesionboard.evaluation.subgroups import subgroups_of
from lesionboard.spec import Spec

SUBGROUP_RESAMPLES = 200
# The overall scores that are means of a score of each class.
MEANS = {"auc": "auc", "balanced_accuracy": "sensitivity"} | {f"macro_{r}": r for r in RATES}


class Scores(Spec):
    cases: int
    patients: int  # distinct ids
    unidentified: int = 0  # cases with no patient id
    metrics: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]
    confusion: list[list[int]]

    @property
    def counted(self) -> str:
        if not self.patients:
            return f"{self.cases} cases with no patient ids"
        others = f", and {self.unidentified} with no patient id" * bool(self.unidentified)
        return f"{self.cases - self.unidentified} cases of {self.patients} patients{others}"


class Summary(Scores):
    positive_class: str | None = None
    per_lesion: Scores | None = None
    per_patient: Scores | None = None
    mixed_label_patients: list[str] = []
    subgroups: dict[str, dict[str, Scores]] = {}


def score(
    cohort: Cohort, probabilities: np.ndarray, resamples: int = intervals.RESAMPLES
) -> Scores:
    """Every score that is defined for these cases, with its interval."""
    labels, predicted = cohort.labels, cohort.decide(probabilities)
    everyone = np.ones((1, len(labels)))
    found = {
        n: v[0] for n, v in weighted_scores(labels, probabilities, everyone, predicted).items()
    }
    resampled = bootstrap(labels, probabilities, cohort.patients, predicted, resamples)
    patients = np.unique(cohort.patients, return_inverse=True)[1]
    by_class = [
        _class_scores(
            labels == index,
            predicted == index,
            patients,
            {name: found[f"class_{name}"][index] for name in (*RATES, "auc")},
            {name: resampled[f"class_{name}"][:, index] for name in (*RATES, "auc")},
        )
        for index in range(len(cohort.classes))
    ]
    rarest = cohort.rarest_class_patients

    def estimate(name: str, value: float) -> Estimate:
        if name in MEANS:
            present = np.unique(labels)
            own = [by_class[index].get(MEANS[name]) for index in present]
            return _mean_of(own, resampled[f"class_{MEANS[name]}"][:, present], MEANS[name])
        if name.endswith("accuracy"):
            return Estimate.within(
                value, intervals.share_interval(value, resampled[name], patients)
            )
        return Estimate.resampled(value, resampled[name], rarest)

    metrics = {n: estimate(n, v) for n, v in found.items() if np.ndim(v) == 0 and np.isfinite(v)}
    for index, own in enumerate(by_class):
        name = "class_calibration_error"
        own["calibration_error"] = Estimate.resampled(
            found[name][index], resampled[name][:, index], rarest
        )
        own |= slope_and_intercept(labels == index, probabilities[:, index], patients)
    if cohort.positive_index is not None:
        metrics |= {n: e for n, e in by_class[cohort.positive_index].items() if n != "auc"}
    return Scores(
        cases=len(labels),
        patients=len(np.unique(patients[cohort.identified])),
        unidentified=int((~cohort.identified).sum()),
        metrics=metrics,
        per_class=dict(zip(cohort.classes, by_class, strict=True)),
        confusion=confusion(labels, predicted, len(cohort.classes)).tolist(),
    )


def _class_scores(
    true: np.ndarray,
    said: np.ndarray,
    patients: np.ndarray,
    values: dict[str, float],
    resampled: dict[str, np.ndarray],
) -> dict[str, Estimate]:
    """One class against the rest."""
    among = {"precision": said, "npv": ~said, "sensitivity": true, "specificity": ~true}

    def interval(name: str, value: float, drawn: np.ndarray) -> intervals.Interval:
        if name == "auc":
            return intervals.auc_interval(value, drawn, patients[true], patients[~true])
        # A function of the share of true positives among actual or predicted positives.
        if name == "f1":
            hits, drawn_hits = value / (2 - value), drawn / (2 - drawn)
            low, high = intervals.share_interval(hits, drawn_hits, patients[true | said])
            return 2 * low / (1 + low), 2 * high / (1 + high)
        return intervals.share_interval(value, drawn, patients[among[name]])

    return {
        name: Estimate.within(value, interval(name, value, resampled[name]))
        for name, value in values.items()
        if np.isfinite(value)
    }


def _mean_of(estimates: list[Estimate | None], resampled: np.ndarray, name: str) -> Estimate:
    """The macro average. An undefined rate counts as 0, as in scikit-learn, and is fully uncertain."""
    known = [estimate or Estimate(value=0, low=0, high=1) for estimate in estimates]
    values = np.array([estimate.value for estimate in known])
    limits = [(estimate.low or 0.0, estimate.high or 0.0) for estimate in known]
    # Only sensitivities are measured on separate cases.
    correlation = 0 if name == "sensitivity" else 1
    interval = intervals.mean_interval(values, limits, resampled, correlation)
    return Estimate.within(float(values.mean()), interval)


def summarise(cohort: Cohort, probabilities: np.ndarray) -> Summary:
    known = cohort.subset(cohort.identified)
    per_patient, mixed = _pooled(known, probabilities[cohort.identified], known.patients)
    per_lesion = None
    if cohort.lesions is not None:
        per_lesion, _ = _pooled(cohort, probabilities, cohort.lesions)
    subgroups = {
        name: {
            level: score(cohort.subset(cases), probabilities[cases], SUBGROUP_RESAMPLES)
            for level, cases in groups.items()
        }
        for name, values in cohort.columns.items()
        if (groups := subgroups_of(name, values, cohort.patients))
    }
    return Summary(
        **dict(score(cohort, probabilities)),
        positive_class=cohort.positive,
        per_lesion=per_lesion,
        per_patient=per_patient,
        mixed_label_patients=mixed,
        subgroups=subgroups,
    )


def _pooled(
    cohort: Cohort, probabilities: np.ndarray, keys: np.ndarray
) -> tuple[Scores | None, list[str]]:
    """Scores of each key's mean probabilities, and the keys that are left out for mixed labels."""
    names, first, place = np.unique(keys, return_index=True, return_inverse=True)
    if len(names) == len(keys):
        return None, []
    pure = np.bincount(place, cohort.labels != cohort.labels[first][place]) == 0
    sums = np.column_stack([np.bincount(place, column) for column in probabilities.T])
    means = sums / np.bincount(place)[:, None]
    scores = score(cohort.subset(first[pure]), means[pure]) if pure.any() else None
    return scores, names[~pure].tolist()
