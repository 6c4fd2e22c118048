"""Fitting what follows the images' own probabilities: the clinical variables, and the examination."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.data.case import Case
from lesionboard.data.clinical import Facts, Kind, Value
from lesionboard.ensemble.records import ExaminerRecord
from lesionboard.ensemble.settings import Trust
from lesionboard.ensemble.thresholds import cross_fitted
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.levels import CLINICAL_ONLY, IMAGE_ONLY, Level
from lesionboard.features.enhancement import Brightness
from lesionboard.inference.additive import Clinical, Terms, even_odds
from lesionboard.inference.manifest import Examiner
from lesionboard.inference.pooling import Evidence, Pooling, image_terms, shared_values
from lesionboard.inference.steps.step import chain
from lesionboard.learners.additive import choose_additive, common_levels
from lesionboard.lifecycle.building import decision_for

FEWEST_EXAMINATIONS = 10  # of several images; with fewer, the plain mean is used
MOST_VIEWS = 8


@dataclass
class Fusing:
    """The training cases, with the blocks that every fit is cross-validated in."""

    cohort: Cohort
    blocks: np.ndarray
    kinds: Mapping[str, Kind]
    trust: Trust

    def evidence(self, image_only: np.ndarray, cases: Sequence[Case]) -> list[Evidence]:
        pairs = zip(image_only, map(Facts.of, cases), strict=True)
        return [Evidence(shares, own.view, None, own.values(self.kinds)) for shares, own in pairs]

    def with_clinical(
        self, image_only: np.ndarray, values: Sequence[Mapping[str, Value]]
    ) -> tuple[Clinical | None, Level]:
        """`image_only` are out-of-fold probabilities, and so are the level's."""
        cohort, clinical, level = self.cohort, None, Level(image_only)
        if self.kinds:
            known = self._common(values)
            fused, alone = (
                choose_additive(
                    {"": Terms.of(start, known, self.kinds)},
                    cohort.labels,
                    cohort.patients,
                    self.blocks,
                )
                for start in (image_only, even_odds(image_only))
            )
            clinical = Clinical(fused=fused.model, alone=alone.model)
            level = Level(
                fused.nested, rivals={IMAGE_ONLY: image_only, CLINICAL_ONLY: alone.nested}
            )
        target = self.trust.target_sensitivity
        level.thresholds = cross_fitted(cohort, level.probabilities, self.blocks, target).thresholds
        return clinical, level

    def _common(self, values: Sequence[Mapping[str, Value]]) -> list[dict[str, Value]]:
        """A rare category counts as missing, as it will when the model is served."""
        levels = {
            name: common_levels(
                np.array([row.get(name, "") for row in values]), self.cohort.patients
            )
            for name, kind in self.kinds.items()
            if kind == "category"
        }
        return [{n: v for n, v in row.items() if v in levels.get(n, [v])} for row in values]

    def examiner(
        self,
        evidence: Sequence[Evidence],
        measure: Callable[[], Sequence[Brightness]] | None,
        blobs: Blobs,
    ) -> tuple[Examiner, ExaminerRecord, Level] | None:
        """`measure` gives each case's brightness, and is called only if there are views to compare."""
        groups = self.cohort.examinations()
        first = np.array([rows[0] for rows in groups], int)
        own = replace(self, cohort=self.cohort.subset(first), blocks=self.blocks[first])
        several = sum(len(rows) > 1 for rows in groups)
        if several < FEWEST_EXAMINATIONS or len(set(own.blocks)) < 3:
            return None
        cohort, positive = own.cohort, own.cohort.positive_index
        named = np.array([each.view for each in evidence])
        views = common_levels(named, self.cohort.patients, MOST_VIEWS)
        if measure and len(views) > 1:
            evidence = [replace(e, brightness=b) for e, b in zip(evidence, measure(), strict=True)]
        possible = {"most_suspicious": positive is not None, "learned": len(views) > 1}
        poolings: list[Pooling] = [name for name in get_args(Pooling) if possible.get(name, True)]
        examinations = [[evidence[row] for row in rows] for rows in groups]
        candidates = {str(p): image_terms(examinations, p, views, positive) for p in poolings}
        choice = choose_additive(candidates, cohort.labels, cohort.patients, own.blocks)
        clinical, level = own.with_clinical(choice.nested, list(map(shared_values, examinations)))
        examiner = Examiner(
            pooling=choice.name,
            views=views,
            images=choice.model,
            clinical=clinical,
            decision=decision_for(
                blobs.put(chain().to_bytes()), cohort, level.probabilities, self.trust
            ),
        )
        record = ExaminerRecord(
            pooling=choice.name,
            log_losses=choice.losses,
            views=list(views),
            operating_point=examiner.decision.operating_point(cohort.positive),
        )
        return examiner, record, _in_each_row(level, groups, len(evidence))


def _in_each_row(level: Level, groups: Sequence[np.ndarray], cases: int) -> Level:
    """A lesion with mixed labels has no out-of-fold answer, so its rows get NaN."""
    numbers = np.full(cases, -1)
    for number, rows in enumerate(groups):
        numbers[rows] = number
    spread = level.subset(numbers)
    spread.probabilities[numbers < 0] = np.nan
    return spread
