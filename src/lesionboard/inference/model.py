"""A loaded bundle: the one path from a scan to an answer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.data.case import Box, Scan
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.formats.opening import FileSource
from lesionboard.data.views import require_region
from lesionboard.inference.decision import by_suspicion, decide
from lesionboard.inference.engine import Engine
from lesionboard.inference.manifest import read_manifest
from lesionboard.inference.novelty import is_novel
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.steps.evidence import fuse_evidence
from lesionboard.runtime import in_threads


@dataclass(frozen=True)
class FindingAnswer:
    """The answer for one of a case's separate lesions."""

    box: Box  # in the stored frame's pixels
    frame: int
    prediction: str
    probabilities: dict[str, float]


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

    def row(self) -> dict[str, Any]:
        """As the flat columns of `lesionboard predict`."""
        rest = {k: v for k, v in vars(self).items() if v is not None and not isinstance(v, dict)}
        shares = {f"p_{name}": share for name, share in self.probabilities.items()}
        flat = {"prediction_set": "|".join(self.prediction_set), "findings": len(self.findings)}
        return {"prediction": None} | shares | rest | flat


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
        )
        return self.classify(self.inputs(scan))

    def inputs(self, scan: Scan, engine: Engine | None = None) -> Inputs:
        require_region(scan, self.manifest.needs)
        return Inputs(scan, engine or self.engine)

    def classify(self, inputs: Inputs) -> Prediction:
        return self.most_suspicious(inputs)[1]

    def most_suspicious(self, inputs: Inputs) -> tuple[Inputs, Prediction]:
        """The inputs and the prediction of the case's most suspicious lesion."""
        others = inputs.scan.others if self.manifest.needs != "none" else ()
        each = [inputs, *(Inputs(other, inputs.engine) for other in others)]
        answers = [self._classify_finding(one) for one in each]
        shares = np.array([list(answer.probabilities.values()) for answer in answers])
        order = by_suspicion(shares, self._positive_index).tolist()
        findings = [finding for index in order for finding in answers[index].findings]
        return each[order[0]], replace(answers[order[0]], findings=findings)

    def _classify_finding(self, inputs: Inputs) -> Prediction:
        manifest, decision = self.manifest, self.manifest.decision
        members = np.array([member.predict(inputs) for member in manifest.members])
        combiner = self.engine.step(manifest.combiner)
        calibrated = self.engine.step(decision.calibration)(combiner(members.reshape(1, -1)))[0]
        probabilities = self._by_class(calibrated)
        ranked = sorted(probabilities, key=lambda name: -probabilities[name])
        conflict = uncommitted = above_threshold = None
        if combiner.operation == "evidence":
            evidence = fuse_evidence(members[None], **combiner.arrays)
            conflict, uncommitted = float(evidence.conflict[0]), float(evidence.uncommitted[0])
        prediction = self.decide(calibrated)
        if decision.threshold is not None:
            above_threshold = prediction == manifest.positive_class
        likely = ranked[: max(1, int((calibrated >= decision.conformal_floor).sum()))]
        scan = inputs.scan
        box = scan.box and scan.box.shift(*scan.origin)
        return Prediction(
            prediction=prediction,
            most_probable=ranked[0],
            findings=[FindingAnswer(box, scan.frame, prediction, probabilities)] if box else [],
            probabilities=probabilities,
            prediction_set=[name for name in ranked if name in likely or name == prediction],
            disagreement=float(np.abs(members - members.mean(axis=0)).sum(axis=1).mean() / 2),
            out_of_distribution=is_novel(self.engine.step(manifest.novelty), inputs.scan),
            above_threshold=above_threshold,
            conflict=conflict,
            uncommitted=uncommitted,
            members={
                m.name: self._by_class(p) for m, p in zip(manifest.members, members, strict=True)
            },
        )

    def decide(self, probabilities: np.ndarray) -> str:
        """The prediction for one case's calibrated probabilities, or for a lesion's mean."""
        threshold = self.manifest.decision.threshold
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
        return self.classify(inputs)

    def _by_class(self, shares: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, shares.tolist(), strict=True))
