"""A loaded bundle: the one path from a scan to an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.data.case import Box, Scan
from lesionboard.data.clinical import Facts, given_cells, view_key
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.formats.opening import FileSource
from lesionboard.data.regions.marks import longest_mm, outline_of
from lesionboard.data.views import require_region
from lesionboard.errors import DataError
from lesionboard.features.enhancement import brightness
from lesionboard.inference.answers import Examination, FindingAnswer, Prediction
from lesionboard.inference.decision import by_suspicion
from lesionboard.inference.engine import Engine
from lesionboard.inference.examining import Reasoned, examine
from lesionboard.inference.locating import locate
from lesionboard.inference.manifest import read_manifest
from lesionboard.inference.novelty import Strangeness, appearance, strangeness
from lesionboard.inference.pooling import Evidence
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.steps.evidence import fuse_evidence
from lesionboard.runtime import in_threads

NOTHING_CONVINCING = (
    "No convincing lesion was found. This model knows no normal class, so its answer is for the "
    "likeliest place: if there is a lesion, give a click, box or mask."
)


@dataclass(frozen=True)
class _Lesion:
    """One of a case's lesions, as the ensemble has answered for it."""

    inputs: Inputs
    confidence: float | None
    members: np.ndarray  # (members, classes)
    image_only: np.ndarray
    verdict: dict[str, Any]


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
        view: str | None = None,
        clinical: Mapping[str, Any] | None = None,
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
        view : str, optional
            The image's role in an examination, such as "CC" or "arterial".
        clinical : dict, optional
            The clinical variables' values, by name. One that is left out counts as missing.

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
        return self.classify(self.inputs(scan), self.facts(view, phase, clinical))

    def examine(
        self, images: Sequence[Mapping[str, Any]], *, clinical: Mapping[str, Any] | None = None
    ) -> Examination:
        """Give one answer for several views, phases or slices of a lesion.

        Parameters
        ----------
        images : list of dict
            For each image, the arguments of `predict` by name: `image`, and `view`, `mask` and so
            on as needed.
        clinical : dict, optional
            The clinical variables' values, by name.

        Returns
        -------
        Examination
            The answer, with each image's own in `images`.

        Examples
        --------
        >>> views = [{"image": "cc.dcm", "view": "CC"}, {"image": "mlo.dcm", "view": "MLO"}]
        >>> model.examine(views, clinical={"age": 61}).probabilities  # doctest: +SKIP
        """
        if not images or not all(isinstance(each, Mapping) and "image" in each for each in images):
            raise DataError(
                "an examination is a list of images, each as {'image': ..., 'view': ...}"
            )
        each = in_threads(lambda own: self.predict(**{"clinical": clinical, **own}), images)
        return self.combine(list(each))

    def combine(self, images: Sequence[Prediction]) -> Examination:
        return examine(self.manifest, self.engine, images)

    def facts(
        self, view: str | None, phase: str | int | None, clinical: Mapping[str, Any] | None
    ) -> Facts:
        return Facts(view_key(view, phase), given_cells(clinical, self.manifest.variables))

    def inputs(self, scan: Scan, engine: Engine | None = None) -> Inputs:
        require_region(scan, self.manifest.needs)
        if scan.no_lesion and self.manifest.finder and not self.manifest.normal_class:
            # The mask was meant as a region, so the finder must not quietly take its place.
            require_region(scan, "box")
        if scan.click and not self.manifest.finder:
            raise DataError("this model has no finder for a `click` to steer: leave it out")
        if not self.manifest.several_slices:
            scan = scan.on_one_slice()
        return Inputs(scan, engine or self.engine)

    def classify(self, inputs: Inputs, facts: Facts | None = None) -> Prediction:
        return self.most_suspicious(inputs, facts)[1]

    def most_suspicious(
        self, inputs: Inputs, facts: Facts | None = None
    ) -> tuple[Inputs, Prediction]:
        """The inputs and the prediction of the case's most suspicious lesion."""
        facts = facts or Facts()
        values = facts.values(self.manifest.variables)
        located = locate(self.manifest, inputs)
        manifest = self.manifest.answering(located.way)
        clinical, combiner = manifest.clinical, self.engine.step(manifest.combiner)
        by_lesion = np.stack([located.shares(manifest, m) for m in manifest.members], axis=1)
        combined = combiner(by_lesion.reshape(len(by_lesion), -1))
        calibrated = self.engine.step(manifest.decision.calibration)(combined)

        def answered(index: int) -> _Lesion:
            reasoned = Reasoned(calibrated[[index]]).with_clinical(clinical, values)
            reasoned = reasoned.calibrated(self.engine, manifest.last_calibration)
            own = located.lesions[index], located.confidences[index], by_lesion[index]
            return _Lesion(*own, calibrated[index], reasoned.verdict(manifest, manifest.decision))

        lesions = [answered(i) for i in by_suspicion(calibrated, manifest.positive_index).tolist()]
        first, finder = lesions[0], manifest.finder
        scan, members = first.inputs.scan, first.members
        reported = scan.box is not None and not (finder and located.origin == "none")
        findings = [_finding(lesion) for lesion in lesions if reported]
        conflict = uncommitted = None
        if combiner.operation == "evidence":
            evidence = fuse_evidence(members[None], **combiner.arrays)
            conflict, uncommitted = float(evidence.conflict[0]), float(evidence.uncommitted[0])
        unconvinced = False
        if finder and finder.normal_class is None:
            unconvinced = located.origin == "none" or located.presence < finder.usual_confidence
        return first.inputs, Prediction(
            **first.verdict,
            disagreement=float(np.abs(members - members.mean(axis=0)).sum(axis=1).mean() / 2),
            **self._strangeness(scan)._asdict(),
            conflict=conflict,
            uncommitted=uncommitted,
            members={
                m.name: self._by_class(p) for m, p in zip(manifest.members, members, strict=True)
            },
            findings=findings,
            region=located.origin,
            outline=findings[0].outline if findings else None,
            box=findings[0].box if findings else None,
            frame=scan.frame,
            confidence=first.confidence,
            size_mm=findings[0].size_mm if findings else None,
            solid=scan.solid,
            note=NOTHING_CONVINCING if unconvinced else None,
            evidence=Evidence(
                first.image_only,
                facts.view,
                brightness(scan) if self.manifest.compares_views and facts.view else None,
                values,
            ),
        )

    def _strangeness(self, scan: Scan) -> Strangeness:
        if scan.limits[0] == scan.limits[1]:
            return Strangeness(out_of_distribution=True, unfamiliar_scanner=False)
        kinds = self.engine.step(self.manifest.kinds) if self.manifest.kinds else None
        return strangeness(
            self.engine.step(self.manifest.novelty), kinds, self.manifest.far, appearance(scan)
        )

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


def _finding(lesion: _Lesion) -> FindingAnswer:
    scan = lesion.inputs.scan
    assert scan.box is not None
    outline = None if scan.mask is None else outline_of(scan.mask, scan.origin)
    return FindingAnswer(
        box=scan.box.shift(*scan.origin),
        frame=scan.frame,
        prediction=lesion.verdict["prediction"],
        probabilities=lesion.verdict["probabilities"],
        outline=outline,
        confidence=lesion.confidence,
        size_mm=longest_mm(scan, outline),
    )
