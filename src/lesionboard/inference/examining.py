"""What follows the images' own probabilities: the clinical variables, and the examination."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lesionboard.data.clinical import Value
from lesionboard.inference.additive import Clinical, Terms, even_odds, toward
from lesionboard.inference.answers import Examination, Prediction
from lesionboard.inference.decision import Decision, decide
from lesionboard.inference.engine import Engine
from lesionboard.inference.manifest import Manifest, Way
from lesionboard.inference.pooling import Evidence, image_terms, shared_values


@dataclass
class Reasoned:
    """One answer's probabilities, and where they came from. Each array has a single row."""

    probabilities: np.ndarray
    parts: dict[str, np.ndarray] = field(default_factory=dict)
    image_only: np.ndarray | None = None
    clinical_only: np.ndarray | None = None
    missing: list[str] = field(default_factory=list)

    def with_clinical(self, clinical: Clinical | None, values: Mapping[str, Value]) -> Reasoned:
        if clinical is None:
            return self
        kinds, known = clinical.fused.kinds, clinical.known(values)
        terms = Terms.of(self.probabilities, [known], kinds)
        return Reasoned(
            clinical.fused(terms),
            self.parts | clinical.fused.parts(terms),
            self.probabilities,
            clinical.alone(Terms.of(even_odds(self.probabilities), [known], kinds)),
            [name for name in kinds if name not in known],
        )

    def calibrated(self, engine: Engine, calibration: str | None) -> Reasoned:
        if calibration:
            self.probabilities = engine.step(calibration)(self.probabilities)
        return self

    def verdict(self, manifest: Manifest, decision: Decision) -> dict[str, Any]:
        """The fields of a `Verdict`."""
        classes, positive, shares = manifest.classes, manifest.positive_index, self.probabilities
        chosen = int(decide(shares, positive, decision.threshold)[0])
        ranked = np.argsort(-shares[0], kind="stable").tolist()
        likely = {ranked[0], chosen, *np.flatnonzero(shares[0] >= decision.conformal_floor)}

        def by_class(row: np.ndarray | None) -> dict[str, float] | None:
            return None if row is None else dict(zip(classes, row[0].tolist(), strict=True))

        return {
            "prediction": classes[chosen],
            "probabilities": by_class(shares),
            "prediction_set": [classes[index] for index in ranked if index in likely],
            "most_probable": classes[ranked[0]],
            "threshold": decision.threshold,
            "above_threshold": None if decision.threshold is None else chosen == positive,
            "image_only": by_class(self.image_only),
            "clinical_only": by_class(self.clinical_only),
            "clinical_missing": self.missing,
            "parts": toward(self.parts, chosen if positive is None else positive),
        }


def pooled(own: Manifest, evidence: Sequence[Evidence]) -> Reasoned:
    """An examination's answer, before its last calibration."""
    if examiner := own.examiner:
        terms = image_terms([evidence], examiner.pooling, examiner.views, own.positive_index)
        images = Reasoned(examiner.images(terms), examiner.images.parts(terms))
    else:
        images = Reasoned(np.mean([each.probabilities for each in evidence], axis=0)[None])
    return images.with_clinical((examiner or own).clinical, shared_values(evidence))


def examine(manifest: Manifest, engine: Engine, images: Sequence[Prediction]) -> Examination:
    way: Way = "given" if all(image.region == "given" for image in images) else "alone"
    own, evidence = manifest.answering(way), [image.evidence for image in images]
    calibration = own.examiner.decision.calibration if own.examiner else own.last_calibration
    reasoned = pooled(own, evidence).calibrated(engine, calibration)
    given, views = {each.view for each in evidence}, own.examiner.views if own.examiner else ()
    return Examination(
        **reasoned.verdict(own, (own.examiner or own).decision),
        out_of_distribution=any(image.out_of_distribution for image in images),
        unfamiliar_scanner=any(image.unfamiliar_scanner for image in images),
        missing_views=[view for view in views if view not in given],
        images=list(images),
    )
