"""A model's answers: for a lesion in an image, for a case, and for an examination."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from lesionboard.data.case import Box, Solid
from lesionboard.data.regions.marks import Outline
from lesionboard.inference.locating import Origin
from lesionboard.inference.pooling import Evidence


@dataclass(frozen=True)
class FindingAnswer:
    """The answer for one of a case's separate lesions."""

    box: Box  # in the stored frame's pixels
    frame: int
    prediction: str
    probabilities: dict[str, float]
    outline: Outline | None  # likewise; None for a box that was used as it is
    confidence: float | None  # the finder's, if it drew the outline
    size_mm: float | None  # the longest diameter, where the spacing is known


@dataclass(frozen=True)
class Verdict:
    """What the answers for a case and for an examination share.

    Attributes
    ----------
    prediction : str
        The predicted class, at the operating point if the model has one.
    probabilities : dict
        The calibrated probability of each class.
    prediction_set : list of str
        The conformal set: classes that include the true one at the model's coverage.
    most_probable : str
        The class with the highest probability.
    threshold : float or None
        The cut-off on the positive class's probability that this was decided at.
    above_threshold : bool or None
        Whether the positive class reaches the threshold. None with no operating point.
    out_of_distribution : bool
        Whether an image is of another kind than the training images.
    unfamiliar_scanner : bool
        Whether one is of their kind, but looks unlike them. If many do, use `recalibrate`.
    image_only : dict or None
        With clinical variables, the probabilities without them.
    clinical_only : dict or None
        Likewise, from them alone.
    clinical_missing : list of str
        The variables that had no value, or a category that the model does not know.
    parts : dict
        The log odds that each variable adds for the positive class, or else for the prediction.
    """

    prediction: str
    probabilities: dict[str, float]
    prediction_set: list[str]
    most_probable: str
    threshold: float | None
    above_threshold: bool | None
    out_of_distribution: bool
    unfamiliar_scanner: bool
    image_only: dict[str, float] | None
    clinical_only: dict[str, float] | None
    clinical_missing: list[str]
    parts: dict[str, float]

    def _decided(self) -> dict[str, Any]:
        shares = {f"p_{name}": share for name, share in self.probabilities.items()}
        likely = "|".join(self.prediction_set)
        return {"prediction": self.prediction, **shares, "prediction_set": likely}


@dataclass(frozen=True)
class Prediction(Verdict):
    """A model's answer for one case. It has the attributes of `Verdict` too.

    Attributes
    ----------
    disagreement : float
        The members' mean total-variation distance from their mean, from 0 to 1.
    conflict : float or None
        With evidence fusion, the conflict between the members.
    uncommitted : float or None
        With evidence fusion, the mass that is assigned to no single class.
    members : dict
        Each member's probabilities, by class.
    findings : list of FindingAnswer
        The answer for each separate lesion. The first is the one that the case is answered for.
    region : {"given", "found", "none"}
        Whether the lesion's region was given, or found by the model, or there is none.
    outline : list of tuple or None
        The (x, y) corners of the lesion's outline, in the stored frame's pixels.
    box : Box or None
        Its box, as (x, y, width, height).
    frame : int
        The frame that was classified.
    confidence : float or None
        The finder's confidence in the lesion, or in its best guess when `region` is "none".
    size_mm : float or None
        The lesion's longest diameter, where the spacing is known.
    solid : Solid or None
        With a mask volume, the lesion's size and shape in three dimensions.
    note : str or None
        Set when a model with no normal class found nothing convincing.
    evidence : Evidence
        What the image brings to an examination. Its fields may change between releases.

    Examples
    --------
    >>> answer = lesionboard.load("breast").predict("scan.png", mask="mask.png")  # doctest: +SKIP
    >>> answer.prediction, answer.probabilities  # doctest: +SKIP
    """

    disagreement: float
    conflict: float | None
    uncommitted: float | None
    members: dict[str, dict[str, float]]
    findings: list[FindingAnswer]
    region: Origin
    outline: Outline | None
    box: Box | None
    frame: int
    confidence: float | None
    size_mm: float | None
    solid: Solid | None
    note: str | None
    evidence: Evidence = field(repr=False, compare=False)

    def row(self) -> dict[str, Any]:
        """As the flat columns of `lesionboard predict`."""
        trust = {
            "disagreement": self.disagreement,
            "out_of_distribution": self.out_of_distribution,
            "unfamiliar_scanner": self.unfamiliar_scanner,
            "above_threshold": self.above_threshold,
            "conflict": self.conflict,
            "uncommitted": self.uncommitted,
            "most_probable": self.most_probable,
            "findings": len(self.findings),
            "threshold": self.threshold,
        }
        place = {
            "region": self.region,
            "box": self.box and ",".join(map(str, self.box)),
            "frame": self.frame,
            "confidence": self.confidence,
            "size_mm": self.size_mm,
            "note": self.note,
            "outline": self.outline and json.dumps(self.outline, separators=(",", ":")),
            "solid": self.solid and json.dumps(asdict(self.solid), separators=(",", ":")),
        }
        row = self._decided() | {name: value for name, value in trust.items() if value is not None}
        if self.image_only:
            row |= {f"image_only_p_{name}": share for name, share in self.image_only.items()}
            row["clinical_missing"] = "|".join(self.clinical_missing)
        return row | place


@dataclass(frozen=True)
class Examination(Verdict):
    """A model's one answer for several images of a lesion. It has the attributes of `Verdict` too.

    Attributes
    ----------
    images : list of Prediction
        Each image's own answer, in order.
    missing_views : list of str
        The views that the model learnt from, and that no image had.

    Examples
    --------
    >>> views = [{"image": "cc.dcm", "view": "CC"}, {"image": "mlo.dcm", "view": "MLO"}]
    >>> lesionboard.load("breast").examine(views).prediction  # doctest: +SKIP
    """

    images: list[Prediction]
    missing_views: list[str]

    def row(self) -> dict[str, Any]:
        """As the columns that `lesionboard predict` gives each of its rows."""
        rest = {"threshold": self.threshold, "missing_views": "|".join(self.missing_views)}
        return {f"lesion_{name}": value for name, value in (self._decided() | rest).items()}
