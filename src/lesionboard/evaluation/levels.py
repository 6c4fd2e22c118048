"""A model's answers for a cohort, at the level of cases or of examinations."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lesionboard.inference.answers import Verdict
from lesionboard.inference.decision import decide

IMAGE_ONLY, CLINICAL_ONLY, PLAIN_MEAN = "image_only", "clinical_only", "plain_mean"


@dataclass
class Level:
    """Each array has a row for each case. An examination's answer stands in each of its rows."""

    probabilities: np.ndarray
    thresholds: np.ndarray | None = None
    rivals: dict[str, np.ndarray] = field(default_factory=dict)  # simpler models' probabilities

    @classmethod
    def of(cls, answers: Sequence[Verdict]) -> Self:
        def stacked(name: str) -> np.ndarray:
            return np.array([list(getattr(answer, name).values()) for answer in answers])

        # In a set with no clinical values, there is nothing to compare.
        informed = any(
            a.image_only and a.clinical_only != answers[0].clinical_only for a in answers
        )
        rivals = (IMAGE_ONLY, CLINICAL_ONLY) if informed else ()
        thresholds = None if answers[0].threshold is None else [a.threshold for a in answers]
        return cls(
            stacked("probabilities"),
            None if thresholds is None else np.array(thresholds),
            {name: stacked(name) for name in rivals},
        )

    @property
    def image_only(self) -> np.ndarray:
        return self.rivals.get(IMAGE_ONLY, self.probabilities)

    def subset(self, rows: Any) -> Self:
        thresholds = None if self.thresholds is None else self.thresholds[rows]
        rivals = {name: shares[rows] for name, shares in self.rivals.items()}
        return type(self)(self.probabilities[rows], thresholds, rivals)

    def columns(self, classes: Sequence[str], positive: int | None) -> dict[str, list[Any]]:
        predicted = decide(self.probabilities, positive, self.thresholds)
        columns = {"prediction": [classes[index] for index in predicted]}
        for lead, shares in {"": self.probabilities, **self.rivals}.items():
            for name, column in zip(classes, shares.round(6).T.tolist(), strict=True):
                columns[f"{lead}_p_{name}".lstrip("_")] = column
        if self.thresholds is not None:
            columns["threshold"] = self.thresholds.tolist()
        answered = np.isfinite(self.probabilities[:, 0])
        return {
            name: np.where(answered, np.array(c, object), np.array(None)).tolist()
            for name, c in columns.items()
        }


@dataclass
class Levels:
    cases: Level
    lesions: Level | None = None  # None where it is the plain mean, or no lesion has two cases

    def subset(self, rows: Any) -> Self:
        return type(self)(self.cases.subset(rows), self.lesions and self.lesions.subset(rows))

    def columns(self, classes: Sequence[str], positive: int | None) -> dict[str, list[Any]]:
        joint = self.lesions.columns(classes, positive) if self.lesions else {}
        own = self.cases.columns(classes, positive)
        return own | {f"lesion_{name}": column for name, column in joint.items()}
