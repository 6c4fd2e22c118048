"""A loaded bundle: the one path from a scan to an answer."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.data.case import Box, Scan
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.formats.opening import FileSource
from lesionboard.data.regions.marks import Outline, longest_mm, outline_of
from lesionboard.data.views import require_region
from lesionboard.errors import DataError
from lesionboard.inference.decision import by_suspicion, decide
from lesionboard.inference.engine import Engine
from lesionboard.inference.locating import Located, Origin, locate
from lesionboard.inference.manifest import read_manifest
from lesionboard.inference.novelty import is_novel
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.steps.evidence import fuse_evidence
from lesionboard.runtime import in_threads

NOTHING_CONVINCING = (
    "No convincing lesion was found. This model knows no normal class, so its answer is for the "
    "likeliest place: if there is a lesion, give a click, box or mask."
)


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
class Prediction:
    """A model's answer for one case.

    Attributes
    ----------
    prediction : str
        The predicted class, at the operating point if the model has one.
    probabilities : dict
        The calibrated probability of each class.
    prediction_set : list of str
        The conformal set: classes that include the true one at the model's coverage.
    disagreement : float
        The members' mean total-variation distance from their mean, from 0 to 1.
    out_of_distribution : bool
        Whether the image is unlike the training images.
    above_threshold : bool or None
        Whether the positive class reaches the threshold. None with no operating point.
    conflict : float or None
        With evidence fusion, the conflict between the members.
    uncommitted : float or None
        With evidence fusion, the mass that is assigned to no single class.
    members : dict
        Each member's probabilities, by class.
    most_probable : str
        The class with the highest probability.
    findings : list of FindingAnswer
        The answer for each separate lesion. The first is the one that the case is answered for.
    threshold : float or None
        The cut-off on the positive class's probability that this case was decided at.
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
    note : str or None
        Set when a model with no normal class found nothing convincing.

    Examples
    --------
    >>> answer = lesionboard.load("breast").predict("scan.png", mask="mask.png")  # doctest: +SKIP
    >>> answer.prediction, answer.probabilities  # doctest: +SKIP
    """

    prediction: str
    probabilities: dict[str, float]
    prediction_set: list[str]
    disagreement: float
    out_of_distribution: bool
    above_threshold: bool | None
    conflict: float | None
    uncommitted: float | None
    members: dict[str, dict[str, float]]
    most_probable: str
    findings: list[FindingAnswer]
    threshold: float | None
    region: Origin
    outline: Outline | None
    box: Box | None
    frame: int
    confidence: float | None
    size_mm: float | None
    note: str | None

    def row(self) -> dict[str, Any]:
        """As the flat columns of `lesionboard predict`."""
        rest = {k: v for k, v in vars(self).items() if v is not None and not isinstance(v, dict)}
        shares = {f"p_{name}": share for name, share in self.probabilities.items()}
        flat = {"prediction_set": "|".join(self.prediction_set), "findings": len(self.findings)}
        place = {
            "region": self.region,
            "box": self.box and ",".join(map(str, self.box)),
            "frame": self.frame,
            "confidence": self.confidence,
            "size_mm": self.size_mm,
            "note": self.note,
            "outline": self.outline and json.dumps(self.outline, separators=(",", ":")),
        }
        rest = {name: value for name, value in rest.items() if name not in place}
        return {"prediction": None} | shares | rest | flat | place


class Model:
    """An ensemble loaded from a bundle. Safe to call from several threads.

    Get one from `lesionboard.load`.

    Parameters
    ----------
    folder : Path
        The bundle's folder.
    name : str, optional
        The model's name, in place of the one in the bundle.
    version : str, optional
        Its version in the registry.

    Attributes
    ----------
    classes : sequence of str
        The class names.

    Examples
    --------
    >>> lesionboard.load("breast").classes  # doctest: +SKIP
    """

    def __init__(self, folder: Path, name: str | None = None, version: str | None = None) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.name, self.version = name or self.manifest.name, version
        self.classes = self.manifest.classes
        positive = self.manifest.positive_class
        self._positive_index = self.classes.index(positive) if positive else None
        self.engine = Engine(Blobs(folder / "blobs"), self.manifest.precision)

    def predict(
        self,
        image: str | FileSource,
        *,
        mask: str | FileSource | None = None,
        mask_label: str | int | None = None,
        box: tuple[int, int, int, int] | None = None,
        click: tuple[int, int] | None = None,
        frame: int | None = None,
        phase: int | None = None,
        spacing: tuple[float, float] | None = None,
    ) -> Prediction:
        """Classify one case.

        Parameters
        ----------
        image : str, Path or bytes
            The image's path, or the content of its file.
        mask : str, Path or bytes, optional
            The lesion's mask, likewise.
        mask_label : str or int, optional
            The lesion's value, colour or name in a mask with several labels.
        box : tuple of int, optional
            The lesion's box as (x, y, width, height) in pixels, for a single image.
        click : tuple of int, optional
            A point in the lesion as (x, y), which steers the finder.
        frame : int, optional
            The frame of a single volume or cine loop.
        phase : int, optional
            The phase of an image that has several.
        spacing : tuple of float, optional
            Millimetres between rows and between columns.

        Returns
        -------
        Prediction
            The predicted class, the probabilities, and how far to trust them.

        Examples
        --------
        >>> model.predict("scan.png", box=(40, 60, 120, 90)).prediction  # doctest: +SKIP
        """
        image = Path(image) if isinstance(image, str) else image
        mask = Path(mask) if isinstance(mask, str) else mask
        scan = read_scan(
            open_stack(image),
            masks=[] if mask is None else [mask],
            box=Box(*box) if box else None,
            mask_label=None if mask_label is None else str(mask_label),
            frame=frame,
            phase=None if phase is None else str(phase),
            spacing=spacing,
            name=str(image) if isinstance(image, Path) else "",
            click=click,
            search_frames=self.manifest.finder is not None,
        )
        return self.classify(self.inputs(scan))

    def inputs(self, scan: Scan, engine: Engine | None = None) -> Inputs:
        require_region(scan, self.manifest.needs)
        if scan.no_lesion and self.manifest.finder and not self.manifest.normal_class:
            # The mask was meant as a region, so the finder must not quietly take its place.
            require_region(scan, "box")
        if scan.click and not self.manifest.finder:
            raise DataError("this model has no finder for a `click` to steer: leave it out")
        return Inputs(scan, engine or self.engine)

    def classify(self, inputs: Inputs) -> Prediction:
        return self.most_suspicious(inputs)[1]

    def most_suspicious(self, inputs: Inputs) -> tuple[Inputs, Prediction]:
        """The inputs and the prediction of the case's most suspicious lesion."""
        located = locate(self.manifest, inputs)
        manifest = self.manifest.answering(located.way)
        decision, combiner = manifest.decision, self.engine.step(manifest.combiner)
        by_lesion = np.stack([located.shares(manifest, m) for m in manifest.members], axis=1)
        combined = combiner(by_lesion.reshape(len(by_lesion), -1))
        calibrated = self.engine.step(decision.calibration)(combined)
        order = by_suspicion(calibrated, self._positive_index).tolist()
        answers = [self._answer(located, i, calibrated[i], decision.threshold) for i in order]
        findings = [answer for answer in answers if answer]
        first, members, lesion = order[0], by_lesion[order[0]], located.lesions[order[0]]

        probabilities = self._by_class(calibrated[first])
        ranked = sorted(probabilities, key=lambda name: -probabilities[name])
        prediction = self.decide(calibrated[first], decision.threshold)
        likely = ranked[: max(1, int((calibrated[first] >= decision.conformal_floor).sum()))]
        conflict = uncommitted = above_threshold = None
        if combiner.operation == "evidence":
            evidence = fuse_evidence(members[None], **combiner.arrays)
            conflict, uncommitted = float(evidence.conflict[0]), float(evidence.uncommitted[0])
        if decision.threshold is not None:
            above_threshold = prediction == manifest.positive_class
        finder, unconvinced = manifest.finder, False
        if finder and finder.normal_class is None:
            unconvinced = located.origin == "none" or located.presence < finder.usual_confidence
        return lesion, Prediction(
            prediction=prediction,
            most_probable=ranked[0],
            probabilities=probabilities,
            prediction_set=[name for name in ranked if name in likely or name == prediction],
            disagreement=float(np.abs(members - members.mean(axis=0)).sum(axis=1).mean() / 2),
            out_of_distribution=is_novel(self.engine.step(manifest.novelty), lesion.scan),
            threshold=decision.threshold,
            above_threshold=above_threshold,
            conflict=conflict,
            uncommitted=uncommitted,
            members={
                m.name: self._by_class(p) for m, p in zip(manifest.members, members, strict=True)
            },
            findings=findings,
            region=located.origin,
            outline=findings[0].outline if findings else None,
            box=findings[0].box if findings else None,
            frame=lesion.scan.frame,
            confidence=located.confidences[first],
            size_mm=findings[0].size_mm if findings else None,
            note=NOTHING_CONVINCING if unconvinced else None,
        )

    def _answer(
        self, located: Located, index: int, calibrated: np.ndarray, threshold: float | None
    ) -> FindingAnswer | None:
        scan = located.lesions[index].scan
        if scan.box is None or (self.manifest.finder and located.origin == "none"):
            return None
        outline = None if scan.mask is None else outline_of(scan.mask, scan.origin)
        return FindingAnswer(
            box=scan.box.shift(*scan.origin),
            frame=scan.frame,
            prediction=self.decide(calibrated, threshold),
            probabilities=self._by_class(calibrated),
            outline=outline,
            confidence=located.confidences[index],
            size_mm=longest_mm(scan, outline),
        )

    def decide(self, probabilities: np.ndarray, threshold: float | None) -> str:
        """The prediction for one case's calibrated probabilities, or for a lesion's mean."""
        return self.classes[decide(probabilities[None], self._positive_index, threshold)[0]]

    def warm_up(self) -> Prediction:
        """Load and compile everything on a made-up case, so that a broken bundle fails here."""
        box = Box(64, 64, 128, 128)
        mask = np.zeros((256, 256), bool)
        mask[box.slices] = True
        pixels = np.random.default_rng(0).integers(0, 256, mask.shape, np.uint8)
        inputs = self.inputs(Scan(pixels, mask, box, spacing=(0.5, 0.5)))
        replicas = [replica for member in self.manifest.members for replica in member.replicas]
        list(
            in_threads(lambda replica: replica.features(inputs), replicas)
        )  # compiles on every core
        if self.manifest.finder:
            self.classify(inputs.of(inputs.scan.alone()))
        return self.classify(inputs)

    def _by_class(self, shares: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, shares.tolist(), strict=True))
