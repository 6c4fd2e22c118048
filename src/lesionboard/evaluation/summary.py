"""Everything that is reported about one model on one set of cases."""

from collections.abc import Sequence

import numpy as np

from lesionboard.data.case import Opinion
from lesionboard.data.labels import label_key
from lesionboard.evaluation import intervals
from lesionboard.evaluation.calibration import slope_and_intercept
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.curves import net_benefit
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.levels import PLAIN_MEAN, Level, Levels
from lesionboard.evaluation.metrics import RATES, bootstrap, confusion, weighted_scores
from lesionboard.evaluation.readers import ReaderComparison, compare_reader
from lesionboard.evaluation.significance import Comparison, compare
from lesionboard.evaluation.strata import within_strata
from lesionboard.evaluation.subgroups import subgroups_of
from lesionboard.spec import Spec

SUBGROUP_RESAMPLES = 200
COMPARED = ("auc", "most_probable_accuracy", "log_loss")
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


class Rival(Spec):
    """A simpler model on the same cases, decided by the most probable class."""

    metrics: dict[str, Estimate]
    gain: Comparison  # the model's, over it


class Summary(Scores):
    positive_class: str | None = None
    per_lesion: Scores | None = None
    per_patient: Scores | None = None
    mixed_label_patients: list[str] = []
    subgroups: dict[str, dict[str, Scores]] = {}
    auc_within: dict[str, Estimate] = {}  # by shortcut, strongest first
    rivals: dict[str, dict[str, Rival]] = {}  # by unit, `cases` or `lesions`, and name
    readers: dict[str, ReaderComparison] = {}
    net_benefit: dict[
        str, list[float]
    ] = {}  # at each of `curves.RISKS`; like readers, by lesion if any

    def other_metrics(self, readers: Sequence[str] = ()) -> dict[str, float]:
        """Of lesions, patients, simpler models and readers, who are numbered and not named."""
        units = {"lesion_": self.per_lesion, "patient_": self.per_patient}
        scored = {lead: own.metrics for lead, own in units.items() if own}
        if self.auc_within:
            scored["within_stratum_"] = {"auc": next(iter(self.auc_within.values()))}
        for unit, rivals in self.rivals.items():
            lead = "lesion_" * (unit == "lesions")
            scored |= {f"{lead}{name}_": rival.metrics for name, rival in rivals.items()}
        for number, name in enumerate(readers, 1):
            contests = self.readers[name].scores if name in self.readers else {}
            for who in ("reader", "model", "together"):
                lead = f"reader{number}_" + f"{who}_" * (who != "reader")
                scored[lead] = {score: getattr(own, who) for score, own in contests.items()}
        shown = (*COMPARED, "accuracy", "sensitivity", "specificity")
        return {lead + n: own[n].value for lead, own in scored.items() for n in shown if n in own}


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


def summarise(cohort: Cohort, probabilities: np.ndarray, levels: Levels | None = None) -> Summary:
    """`levels` has the model's answers for examinations, and those of simpler models."""
    levels = levels or Levels(Level(probabilities))
    known = cohort.subset(cohort.identified)
    patients, mixed = known.by_key(known.patients)
    per_patient = None
    if patients and len(patients) + len(mixed) < len(known.labels):
        means = _means(probabilities[cohort.identified], patients)
        per_patient = score(known.subset([rows[0] for rows in patients]), means)
    rivals = {"cases": _rivals(cohort, levels.cases)}
    per_lesion, lesions = None, cohort.examinations()
    if any(len(rows) > 1 for rows in lesions):
        units, level = _by_lesion(cohort, levels, lesions)
        per_lesion, rivals["lesions"] = score(units, level.probabilities), _rivals(units, level)
    else:
        units, level, lesions = cohort, levels.cases, list(np.arange(len(probabilities))[:, None])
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
        auc_within=within_strata(cohort, probabilities),
        rivals={unit: own for unit, own in rivals.items() if own},
        readers=_readers(units, level.probabilities, cohort, lesions),
        net_benefit=_net_benefit(units, level),
    )


def _net_benefit(cohort: Cohort, level: Level) -> dict[str, list[float]]:
    if (index := cohort.positive_index) is None:
        return {}
    models = {
        "model": level.probabilities,
        **level.rivals,
        "everyone": np.ones_like(level.probabilities),
    }
    return {
        name: net_benefit(cohort.labels == index, shares[:, index]).round(4).tolist()
        for name, shares in models.items()
        if name != PLAIN_MEAN
    }


def _means(probabilities: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    return np.array([probabilities[rows].mean(axis=0) for rows in groups])


def _by_lesion(cohort: Cohort, levels: Levels, lesions: list[np.ndarray]) -> tuple[Cohort, Level]:
    first = [rows[0] for rows in lesions]
    if levels.lesions is None:
        return cohort.subset(first), Level(_means(levels.cases.probabilities, lesions))
    level = levels.lesions.subset(first)
    plain = _means(levels.cases.image_only, lesions)
    if not np.allclose(plain, level.probabilities):
        level.rivals[PLAIN_MEAN] = plain
    return cohort.subset(first).at(level.thresholds), level


def _rivals(cohort: Cohort, level: Level) -> dict[str, Rival]:
    rivals = {}
    for name, shares in level.rivals.items():
        metrics = score(cohort.at(None), shares).metrics
        rivals[name] = Rival(
            metrics={key: metrics[key] for key in COMPARED if key in metrics},
            gain=compare(cohort, level.probabilities, shares),
        )
    return rivals


def _readers(
    units: Cohort, probabilities: np.ndarray, cases: Cohort, groups: list[np.ndarray]
) -> dict[str, ReaderComparison]:
    """An examination takes the most suspicious of its rows' scores."""
    opinions = [] if cases.opinions is None else cases.opinions.tolist()
    positive = label_key(cases.positive or "")

    def suspicion(opinion: Opinion) -> tuple[float, str]:
        return (opinion.said == positive if opinion.rank is None else opinion.rank), opinion.said

    compared, unit = {}, "cases" if units is cases else "lesions"
    for reader in dict.fromkeys(name for own in opinions for name in own):
        given = ([opinions[i][reader] for i in rows if reader in opinions[i]] for rows in groups)
        highest = [max(own, key=suspicion, default=None) for own in given]
        if comparison := compare_reader(units, probabilities, highest, unit):
            compared[reader] = comparison
    return compared
