"""The results of an ensemble study, as they are stored."""

from statistics import mean, stdev
from typing import Self

import numpy as np

from lesionboard.ensemble.settings import Ensembling
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.finding import FinderScores
from lesionboard.evaluation.held_out import HeldOutScores
from lesionboard.evaluation.significance import Comparison, compare
from lesionboard.evaluation.summary import Scores, score
from lesionboard.inference.decision import OperatingPoint
from lesionboard.inference.manifest import Way
from lesionboard.spec import Spec

BEST_MEMBER = "best-member"  # the candidate of one member
BALANCED = "balanced"  # the candidate that gives each kind of evidence one vote
REPEATED = ("_auc", "_accuracy", "_sensitivity", "_specificity", "_log_loss", "_dice")


class Record(Spec):
    """Out-of-fold scores before calibration, and tests against the best member.

    The scores are at its own operating point. The tests are of accuracy by the most probable class.
    """

    name: str
    scores: dict[str, float]
    cost_ms: float
    p: float | None = None  # patients as the unit
    p_holm: float | None = None
    mcnemar_p: float | None = None  # cases as the unit, as in the liver paper
    mcnemar_p_holm: float | None = None


class EnsembleRecord(Record):
    combiner: str
    pruning: str
    members: list[str]
    weights: list[float] | None
    trials: list[float]
    calibrated_loss: float
    loss_error: float
    diagnostics: dict[str, float]
    steps: list[tuple[str, float]] = []  # of greedy selection: each pick, and the log loss after it


class ExaminerRecord(Spec):
    pooling: str
    log_losses: dict[str, float]  # of each way of pooling, on cases that it was not fitted on
    views: list[str]
    operating_point: OperatingPoint | None


class Assessment(HeldOutScores):
    """The chosen ensemble and the best single member, on one set of cases."""

    best_member: Scores
    gain: Comparison
    labels: list[int]
    probabilities: list[list[float]]
    predicted: list[int] = []  # studies of bundle formats 1 and 2 lack it
    title: str | None = None  # of an external set
    finder: FinderScores | None = None  # from the image alone
    cases: list[int] = []  # their positions in cases.json, the external after the internal

    @classmethod
    def of(
        cls,
        scores: HeldOutScores,
        ensemble: tuple[Cohort, np.ndarray],
        best_member: tuple[Cohort, np.ndarray],
        title: str | None = None,
        image_only: np.ndarray | None = None,
    ) -> Self:
        """Each model is given as a cohort at its own threshold, and its probabilities for it.

        The member has no clinical variables, so it is compared with the ensemble's `image_only`.
        """
        cohort, probabilities = ensemble
        return cls(
            **dict(scores),
            best_member=score(*best_member),
            gain=compare(
                cohort, probabilities if image_only is None else image_only, best_member[1]
            ),
            labels=cohort.labels.tolist(),
            probabilities=probabilities.round(6).tolist(),
            predicted=cohort.decide(probabilities).tolist(),
            title=title,
        )


class Findings(Spec):
    classes: list[str]
    settings: Ensembling
    members: list[Record]  # best first
    ensembles: list[EnsembleRecord]
    chosen: str
    agreement: dict[str, list[list[float]]]
    assessments: dict[str, Assessment]  # oof, test, external, external2, ...
    operating_point: OperatingPoint | None = None
    best_member_threshold: float | None = None
    clinical: list[str] = []
    examiner: ExaminerRecord | None = None
    # So that DVC writes the report again when only a cell that it shows has changed.
    cases_hash: str = ""
    latency_ms: float = 0  # measured, for one case
    # With a finder: the way that these results are for, and the same results for the other way.
    way: Way | None = None
    other_way: Findings | None = None
    repeats: list[dict[str, float]] = []  # each repeat's metrics, starting with these results'

    @property
    def ways(self) -> dict[Way, Findings]:
        """The headline's first. Empty with no finder."""
        return {each.way: each for each in (self, self.other_way) if each and each.way}

    @property
    def winner(self) -> EnsembleRecord:
        return next(ensemble for ensemble in self.ensembles if ensemble.name == self.chosen)

    @property
    def headline(self) -> str:
        """The score that models are compared on."""
        return "auc" if len(self.classes) == 2 else "most_probable_accuracy"

    @property
    def threshold(self) -> float | None:
        return self.operating_point.threshold if self.operating_point else None

    def assess(
        self,
        scores: HeldOutScores,
        cohort: Cohort,
        ensemble: np.ndarray,
        best_member: np.ndarray,
        title: str | None = None,
        image_only: np.ndarray | None = None,
    ) -> Assessment:
        """Score each model at its own threshold, on the held-out cases that do not leak."""
        reference = cohort.at(self.best_member_threshold), best_member
        ours = cohort.at(self.threshold), ensemble
        return Assessment.of(scores, ours, reference, title, image_only)

    def metrics(self) -> dict[str, float]:
        """The metrics under their MLflow and DVC names, which contain nothing from the user's files."""
        flat = self._own_metrics()
        for way, findings in self.ways.items():
            own = findings._own_metrics()
            flat |= {f"{way}_{name}": value for name, value in own.items()}
            # A set with no regions can only be scored from its images.
            unscored = tuple(
                f"{part}_" for part in findings.assessments.keys() - self.assessments.keys()
            )
            flat |= {name: value for name, value in own.items() if name.startswith(unscored)}
            for part, assessment in findings.assessments.items():
                scores = assessment.finder.metrics() if assessment.finder else {}
                flat |= {f"{part}_{name}": value for name, value in scores.items()}
        for name, values in self.spread().items():
            flat |= {f"{name}_mean": mean(values), f"{name}_sd": stdev(values)}
        return flat

    def spread(self) -> dict[str, list[float]]:
        """The main metrics' values in each repeat."""
        names = [name for first in self.repeats[:1] for name in first if name.endswith(REPEATED)]
        known = (name for name in names if all(name in each for each in self.repeats))
        return {name: [each[name] for each in self.repeats] for name in known}

    def _own_metrics(self) -> dict[str, float]:
        flat = {} if self.threshold is None else {"threshold": self.threshold}
        readers = sorted(
            {name for own in self.assessments.values() for name in own.summary.readers}
        )
        for part, assessment in self.assessments.items():
            flat |= {f"{part}_{name}": e.value for name, e in assessment.summary.metrics.items()}
            flat |= {f"{part}_{name}": value for name, value in assessment.trust.items()}
            flat |= {f"{part}_{n}": v for n, v in assessment.summary.other_metrics(readers).items()}
            for name in ("auc", "accuracy", "sensitivity", "specificity"):
                estimate = assessment.summary.metrics.get(name)
                if estimate and estimate.low is not None and estimate.high is not None:
                    flat |= {
                        f"{part}_{name}_low": estimate.low,
                        f"{part}_{name}_high": estimate.high,
                    }
                if assessment.with_leaks and name in assessment.with_leaks.metrics:
                    flat[f"{part}_{name}_with_leaks"] = assessment.with_leaks.metrics[name].value
        return flat
