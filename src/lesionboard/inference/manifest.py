"""bundle.json: the manifest that describes a bundle and names its blobs."""

import hashlib
import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from lesionboard.blobs import NAME, Blobs
from lesionboard.data.case import REGIONS, Region
from lesionboard.data.clinical import Kind
from lesionboard.errors import ModelError
from lesionboard.inference.additive import Additive, Clinical
from lesionboard.inference.decision import Decision, OperatingPoint
from lesionboard.inference.engine import Precision
from lesionboard.inference.finder import Finder
from lesionboard.inference.pooling import Pooling
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.spec import Spec

FORMAT = 3
FILE_NAME = "bundle.json"
# How a case is answered: with its expert's region, or from its image alone.
Way = Literal["given", "alone"]


class Examiner(Spec):
    """What gives several images of a lesion one answer, with a decision of its own."""

    pooling: Pooling
    views: tuple[str, ...]
    images: Additive
    clinical: Clinical | None
    decision: Decision


class Ensemble(Spec):
    """What answers in one way. Each way is chosen, calibrated and cut off on its own."""

    members: tuple[Predictor, ...]
    combiner_name: str
    combiner: str
    decision: Decision  # its calibration comes before the clinical variables, and the rest after
    clinical: Clinical | None = None
    examiner: Examiner | None = None  # without one, an examination's images are averaged

    @property
    def last_calibration(self) -> str | None:
        return self.clinical.calibration if self.clinical else None


class Manifest(Ensemble):
    """Its own ensemble answers for given regions, and `alone` for those that the finder marks."""

    # Each format adds keys, whose defaults keep the earlier formats' behaviour.
    format: Literal[1, 2, 3] = 3
    name: str
    classes: tuple[str, ...]
    positive_class: str | None
    novelty: str
    kinds: str | None = None
    far: float = 1
    seen: str
    precision: Precision = "float32"
    tissue_window: int | None = None  # set when it tells tumour patches from parenchyma
    several_slices: bool = False  # whether a mask volume's lesion is read beyond its largest slice
    finder: Finder | None = None
    alone: Ensemble | None = None
    headline: Way = "given"
    reference: str | None = None  # the summary of the training cases that drift is tested against

    @property
    def ways(self) -> list[Way]:
        """The headline's first."""
        if self.alone is None:
            return ["given"]
        return ["alone", "given"] if self.headline == "alone" else ["given", "alone"]

    def answering(self, way: Way) -> Manifest:
        """The manifest with that way's ensemble as its own."""
        return self.model_copy(update=dict(self.alone)) if way == "alone" and self.alone else self

    @property
    def normal_class(self) -> str | None:
        index = self.finder.normal_class if self.finder else None
        return None if index is None else self.classes[index]

    @property
    def needs(self) -> Region:
        """The region that a case has to come with."""
        if self.finder:
            return "none"
        return max((member.needs for member in self.members), key=REGIONS.index)

    @property
    def operating_point(self) -> OperatingPoint | None:
        return self.decision.operating_point(self.positive_class)

    @property
    def lesion_operating_point(self) -> OperatingPoint | None:
        return (
            self.examiner.decision.operating_point(self.positive_class) if self.examiner else None
        )

    @property
    def positive_index(self) -> int | None:
        return self.classes.index(self.positive_class) if self.positive_class else None

    @property
    def variables(self) -> dict[str, Kind]:
        return self.clinical.fused.kinds if self.clinical else {}

    @property
    def compares_views(self) -> bool:
        """Whether an examination's answer reads the lesion's brightness in each view."""
        examiners = [own.examiner for own in (self, self.alone) if own and own.examiner]
        has_region = self.finder is not None or self.needs != "none"
        return has_region and any(examiner.pooling == "learned" for examiner in examiners)

    def blob_names(self) -> list[str]:
        return sorted(set(re.findall(NAME, self.model_dump_json())))


def bundle_hash(bundle: Path) -> str:
    """The manifest's hash, which covers the whole bundle since blobs are named by content."""
    return hashlib.sha256((bundle / FILE_NAME).read_bytes()).hexdigest()[:24]


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise ModelError(
                f"{folder} has bundle format {document['format']}: upgrade Lesionboard"
            )
        return Manifest.model_validate(document)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ModelError(f"{path} is missing or damaged: export the model again") from error


def write_bundle(folder: Path, manifest: Manifest, stores: Sequence[Blobs]) -> None:
    """Add the manifest, and from `stores` each blob that the folder lacks."""
    blobs = folder / "blobs"
    blobs.mkdir(parents=True, exist_ok=True)
    for name in manifest.blob_names():
        if not (blobs / name).exists():
            holder = next(store for store in stores if (store.folder / name).exists())
            shutil.copyfile(holder.folder / name, blobs / name)
    current = manifest.model_copy(update={"format": FORMAT})
    (folder / FILE_NAME).write_text(current.model_dump_json(indent=1), encoding="utf-8")
