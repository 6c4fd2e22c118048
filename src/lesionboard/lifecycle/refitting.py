"""One way's calibrations and decisions, fitted again on a new sample. Nothing else changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.ensemble.calibration import fit_calibration
from lesionboard.ensemble.settings import Trust
from lesionboard.evaluation.cohort import Cohort
from lesionboard.inference.answers import Prediction
from lesionboard.inference.engine import Engine
from lesionboard.inference.examining import Reasoned, pooled
from lesionboard.inference.manifest import Examiner, Manifest
from lesionboard.inference.pooling import Evidence
from lesionboard.lifecycle.building import decision_for

FEWEST_OF_A_CLASS = 5


@dataclass
class Refitting:
    cohort: Cohort
    folds: np.ndarray
    trust: Trust
    blobs: Blobs

    def __call__(
        self, own: Manifest, engine: Engine, predictions: Sequence[Prediction]
    ) -> tuple[dict[str, Any], np.ndarray]:
        """The fields of the way's ensemble that change, and its cross-fitted probabilities."""
        members = np.array(
            [[list(p.values()) for p in each.members.values()] for each in predictions]
        )
        calibration, held_out = self._calibrated(
            engine.step(own.combiner)(members.reshape(len(members), -1))
        )
        pairs = zip(predictions, held_out, strict=True)
        evidence = [replace(each.evidence, probabilities=shares) for each, shares in pairs]
        changes: dict[str, Any] = {}
        if own.clinical:
            fused = (
                Reasoned(e.probabilities[None]).with_clinical(own.clinical, e.clinical)
                for e in evidence
            )
            after, held_out = self._calibrated(np.vstack([each.probabilities for each in fused]))
            changes["clinical"] = own.clinical.model_copy(update={"calibration": after})
        if own.examiner:
            changes["examiner"] = self._examiner(own, own.examiner, evidence)
        changes["decision"] = decision_for(calibration, self.cohort, held_out, self.trust)
        return changes, held_out

    def _examiner(self, own: Manifest, examiner: Examiner, evidence: list[Evidence]) -> Examiner:
        groups = self.cohort.examinations()
        counts = Counter(self.cohort.labels[rows[0]] for rows in groups)
        if min(counts[label] for label in range(len(own.classes))) < FEWEST_OF_A_CLASS:
            groups = list(np.arange(len(evidence))[:, None])  # each image as an examination
        first = [rows[0] for rows in groups]
        level = replace(self, cohort=self.cohort.subset(first), folds=self.folds[first])
        answers = [pooled(own, [evidence[row] for row in rows]).probabilities for rows in groups]
        calibration, held_out = level._calibrated(np.vstack(answers))
        decision = decision_for(calibration, level.cohort, held_out, self.trust)
        return examiner.model_copy(update={"decision": decision})

    def _calibrated(self, shares: np.ndarray) -> tuple[str, np.ndarray]:
        """The calibration's blob, and each fold's probabilities from one fitted on the others."""
        labels, held_out = self.cohort.labels, np.zeros_like(shares)
        for held in (self.folds == fold for fold in np.unique(self.folds)):
            held_out[held] = fit_calibration(shares[~held], labels[~held])(shares[held])
        return self.blobs.put(fit_calibration(shares, labels).to_step().to_bytes()), held_out
