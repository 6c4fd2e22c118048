"""The results of an ensemble study, as they are stored."""

from typing import Self

import numpy as np

from lesionboard.ensemble.settings import Ensembling
from lesionboard.evaluation.significance import Comparison, compare
from lesionboard.evaluation.summary import Cohort, Scores, Summary, score, summarise
from lesionboard.spec import Spec

BEST_MEMBER = "best-member"  # the candidate of one member


class Record(Spec):
    """Out-of-fold scores before calibration, and tests of accuracy against the best member."""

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


class Assessment(Spec):
    """The chosen ensemble and the best single member, on one set of cases."""

    summary: Summary
    best_member: Scores
    gain: Comparison
    labels: list[int]
    probabilities: list[list[float]]
    title: str | None = None  # of an external set
    with_leaks: Scores | None = None
    left_out: dict[str, int] = {}  # by reason
    trust: dict[str, float] = {}

    @classmethod
    def of(cls, cohort: Cohort, ensemble: np.ndarray, best_member: np.ndarray) -> Self:
        return cls(
            summary=summarise(cohort, ensemble),
            best_member=score(cohort, best_member),
            gain=compare(cohort, ensemble, best_member),
            labels=cohort.labels.tolist(),
            probabilities=ensemble.round(6).tolist(),
        )


class Findings(Spec):
    classes: list[str]
    settings: Ensembling
    members: list[Record]  # best first
    ensembles: list[EnsembleRecord]
    chosen: str
    agreement: dict[str, list[list[float]]]
    assessments: dict[str, Assessment]  # oof, test, external, external2, ...
    latency_ms: float = 0  # measured, for one case

    @property
    def winner(self) -> EnsembleRecord:
        return next(ensemble for ensemble in self.ensembles if ensemble.name == self.chosen)

    @property
    def headline(self) -> str:
        return "auc" if len(self.classes) == 2 else "accuracy"

    def metrics(self) -> dict[str, float]:
        """Under the names that MLflow and DVC both use. They hold nothing from the user's files."""
        flat: dict[str, float] = {}
        for part, assessment in self.assessments.items():
            flat |= {f"{part}_{name}": e.value for name, e in assessment.summary.metrics.items()}
            flat |= {f"{part}_{name}": value for name, value in assessment.trust.items()}
            for name in ("auc", "accuracy"):
                estimate = assessment.summary.metrics.get(name)
                if estimate and estimate.low is not None and estimate.high is not None:
                    flat |= {
                        f"{part}_{name}_low": estimate.low,
                        f"{part}_{name}_high": estimate.high,
                    }
                if assessment.with_leaks and name in assessment.with_leaks.metrics:
                    flat[f"{part}_{name}_with_leaks"] = assessment.with_leaks.metrics[name].value
        return flat
