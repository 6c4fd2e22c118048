"""Labelled cases as a test of a saved model: which can be scored, and which it learnt from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from lesionboard.data.case import REGIONS, Case, Region
from lesionboard.data.groups import members_of
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.held_out import HeldOutScores, score_held_out, unscorable
from lesionboard.evaluation.levels import Level, Levels
from lesionboard.inference.answers import Examination, Prediction
from lesionboard.inference.model import Model
from lesionboard.inference.seen import was_seen


@dataclass
class HeldOut:
    cases: list[Case]  # those that can be scored
    leaks: np.ndarray  # true for a case whose picture or patient a model learnt from
    left_out: Counter[str]  # the cases that cannot be scored, by reason

    @classmethod
    def of(
        cls,
        models: Sequence[Model],
        cases: Sequence[Case],
        what: str,
        known_leaks: Sequence[bool] | None = None,
        needs: Region = "none",
    ) -> Self:
        """Find the scorable and the leaked cases. Only a study knows of leaks by patient id."""
        needs = max(needs, *(model.manifest.needs for model in models), key=REGIONS.index)
        reasons = unscorable(cases, models[0].classes, needs, what)
        leaks = np.zeros(len(cases), bool) if known_leaks is None else np.array(known_leaks, bool)
        for model in models if cases else ():
            leaks |= was_seen(model.engine.blobs.get(model.manifest.seen), cases)
        usable = np.array([not reason for reason in reasons], bool)
        return cls(list(compress(cases, usable)), leaks[usable], Counter(filter(None, reasons)))

    @property
    def fresh(self) -> list[Case]:
        return list(compress(self.cases, ~self.leaks))

    def with_regions(self, predictions: Sequence[Prediction]) -> tuple[HeldOut, list[Prediction]]:
        """Only the cases that have a region, and their predictions."""
        kept = np.array([case.region != "none" for case in self.cases])
        left_out = self.left_out + Counter({"without a region": int((~kept).sum())})
        held = HeldOut(list(compress(self.cases, kept)), self.leaks[kept], left_out)
        return held, list(compress(predictions, kept))

    def score(self, model: Model, predictions: Sequence[Prediction]) -> HeldOutScores:
        """`predictions` are the model's, for all of `cases`."""
        cohort = Cohort.of(self.cases, model.classes, model.manifest.positive_class)
        pairs = zip(cohort.labels, predictions, strict=True)
        trust = {
            "coverage": np.array([model.classes[label] in p.prediction_set for label, p in pairs]),
            "set_size": np.array([len(p.prediction_set) for p in predictions]),
            "out_of_distribution": np.array([p.out_of_distribution for p in predictions]),
            "unfamiliar_scanner": np.array([p.unfamiliar_scanner for p in predictions]),
        }
        levels, lesion_trust = Levels(Level.of(predictions)), {}
        if cohort.lesions is not None and len(set(cohort.lesions)) < len(self.cases):
            examined = self._examined(model, cohort.lesions, predictions)
            levels.lesions = Level.of(examined)
            first = [rows[0] for rows in cohort.examinations() if not self.leaks[rows[0]]]
            held = [model.classes[cohort.labels[i]] in examined[i].prediction_set for i in first]
            lesion_trust = {"lesion_coverage": float(np.mean(held))} if held else {}
        cohort, shares = cohort.at(levels.cases.thresholds), levels.cases.probabilities
        scores = score_held_out(cohort, shares, self.leaks, self.left_out, trust, levels)
        return scores.model_copy(update={"trust": scores.trust | lesion_trust})

    def _examined(
        self, model: Model, lesions: np.ndarray, predictions: Sequence[Prediction]
    ) -> list[Examination]:
        """For each case. One that leaks has no part in the answer for those that do not."""
        keys = 2 * np.unique(lesions, return_inverse=True)[1] + self.leaks
        examined = {}
        for rows in members_of(keys):
            examined[keys[rows[0]]] = model.combine([predictions[row] for row in rows])
        return [examined[key] for key in keys]
