"""Which regions of a case are classified: those that were given, or those that the finder marks."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lesionboard.data.case import covers
from lesionboard.inference.finder import CONVINCING, with_normal_class
from lesionboard.inference.manifest import Manifest, Way
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.predictor import Predictor

Origin = Literal["given", "found", "none"]


@dataclass(frozen=True)
class Located:
    origin: Origin
    lesions: list[Inputs]
    confidences: list[float | None]  # the finder's, for each lesion that it outlined
    presence: float = 1  # its confidence that the image holds any lesion

    @property
    def way(self) -> Way:
        return "given" if self.origin == "given" else "alone"

    def shares(self, manifest: Manifest, member: Predictor) -> np.ndarray:
        """A member's probabilities, as (lesions, the model's classes)."""
        shares = np.array([member.predict(inputs) for inputs in self.lesions])
        if manifest.finder is None or manifest.finder.normal_class is None:
            return shares
        normal, classes = manifest.finder.normal_class, len(manifest.classes)
        return with_normal_class(shares, normal, classes, self.presence)


def locate(manifest: Manifest, inputs: Inputs) -> Located:
    scan, finder = inputs.scan, manifest.finder
    if finder is None and manifest.needs == "none":
        return Located("none", [inputs], [None])
    given = [inputs, *map(inputs.of, scan.others)]
    if finder is None:
        return Located("given", given, [None] * len(given))
    if scan.region == "none" and scan.click is None:
        marks = finder.marks(inputs)
        lesions = [inputs.of(mark.on(scan)) for mark in marks]
        origin: Origin = "found" if marks[0].confidence >= CONVINCING else "none"
        return Located(origin, lesions, [m.confidence for m in marks], marks[0].confidence)
    # Judged without the region, so that supplying one says nothing about the class.
    presence = 1.0 if finder.normal_class is None else finder.presence(inputs)
    if covers(scan.region, finder.taught_by):
        return Located("given", given, [None] * len(given), presence)
    mark = finder.steered(inputs)
    outlined = mark.on(scan)
    if scan.box:
        outlined = replace(outlined, box=scan.box)
    return Located(
        "given" if scan.box else "found", [inputs.of(outlined)], [mark.confidence], presence
    )
