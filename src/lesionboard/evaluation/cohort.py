"""The labelled cases that are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.groups import members_of
from lesionboard.data.shortcuts import Strata, strata_of
from lesionboard.evaluation.intervals import effective_patients
from lesionboard.inference.decision import decide


@dataclass
class Cohort:
    """Each array has a value for each case."""

    classes: Sequence[str]
    labels: np.ndarray
    patients: np.ndarray  # text; a case with no id has one of its own
    positive: str | None = None
    lesions: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    unidentified: np.ndarray | None = None  # true for a case with no patient id
    thresholds: np.ndarray | None = None  # out-of-fold cases use their own fold's threshold
    opinions: np.ndarray | None = None  # of dicts, from reader to `Opinion`
    strata: Strata = field(default_factory=dict)

    @classmethod
    def of(cls, cases: Sequence[Case], classes: Sequence[str], positive: str | None) -> Self:
        number = {name.casefold(): index for index, name in enumerate(classes)}
        attributes = [case.attributes for case in cases]
        columns = {
            name: np.array([values.get(name, "") for values in attributes])
            for name in dict.fromkeys(name for values in attributes for name in values)
        }
        lesions = [f"{case.person}/{case.lesion or f'#{row}'}" for row, case in enumerate(cases)]
        return cls(
            classes=classes,
            labels=np.array([number[(case.label or "").casefold()] for case in cases]),
            patients=np.array([case.person for case in cases]),
            positive=positive,
            lesions=np.array(lesions) if any(case.lesion for case in cases) else None,
            columns=columns | {"data set": np.array([case.dataset for case in cases])},
            unidentified=np.array([not case.patient for case in cases]),
            opinions=np.array([case.opinions for case in cases], object),
            strata=strata_of(cases),
        )

    def subset(self, keep: Any) -> Self:
        arrays: dict[str, Any] = {
            name: value[keep] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        columns = {name: values[keep] for name, values in self.columns.items()}
        strata = {name: levels[keep] for name, levels in self.strata.items()}
        return replace(self, **arrays, columns=columns, strata=strata)

    def examinations(self) -> list[np.ndarray]:
        """The cases of each lesion that has one label."""
        return [] if self.lesions is None else self.by_key(self.lesions)[0]

    def by_key(self, keys: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
        """The cases of each key that has one label, and the keys with several."""
        groups = members_of(np.unique(keys, return_inverse=True)[1])
        pure = [not np.ptp(self.labels[rows]) for rows in groups]
        mixed = [str(keys[rows[0]]) for rows, own in zip(groups, pure, strict=True) if not own]
        return list(compress(groups, pure)), mixed

    def at(self, threshold: float | np.ndarray | None) -> Self:
        """The same cases, decided at this threshold, or with None by the most probable class."""
        thresholds = None if threshold is None else np.full(len(self.labels), threshold)
        return replace(self, thresholds=thresholds)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return decide(probabilities, self.positive_index, self.thresholds)

    @property
    def positive_index(self) -> int | None:
        return list(self.classes).index(self.positive) if self.positive else None

    @property
    def identified(self) -> np.ndarray:
        return np.ones(len(self.labels), bool) if self.unidentified is None else ~self.unidentified

    @property
    def rarest_class_patients(self) -> float:
        """The effective number of patients in the rarest class that is present."""
        return min(effective_patients(self.patients[self.labels == c]) for c in set(self.labels))
