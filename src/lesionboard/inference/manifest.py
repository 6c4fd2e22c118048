"""bundle.json: the manifest that describes a bundle and names its blobs."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from lesionboard.blobs import NAME, Blobs
from lesionboard.data.case import REGIONS, Region
from lesionboard.errors import ModelError
from lesionboard.inference.decision import OperatingPoint
from lesionboard.inference.engine import Precision
from lesionboard.inference.finder import Finder
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.spec import Spec

FORMAT = 3
FILE_NAME = "bundle.json"
# How a case is answered: with its expert's region, or from its image alone.
Way = Literal["given", "alone"]


class Decision(Spec):
    """What turns the combiner's output into an answer."""

    calibration: str
    coverage: float
    conformal_floor: float
    target_sensitivity: float | None = None
    threshold: float | None = None  # on the positive class's probability
    positive_patients: int | None = None  # the number that the threshold was fitted on


class Ensemble(Spec):
    """What answers in one way. Each way is chosen, calibrated and cut off on its own."""

    members: tuple[Predictor, ...]
    combiner_name: str
    combiner: str
    decision: Decision


class Manifest(Ensemble):
    """Its own ensemble answers for given regions, and `alone` for those that the finder marks."""

    # Each format adds keys, whose defaults keep the earlier formats' behaviour.
    format: Literal[1, 2, 3] = 3
    name: str
    classes: tuple[str, ...]
    positive_class: str | None
    novelty: str
    seen: str
    precision: Precision = "float32"
    tissue_window: int | None = None  # set when it tells tumour patches from parenchyma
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

    def answering(self, way: Way) -> "Manifest":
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
        if self.positive_class is None or self.decision.threshold is None:
            return None
        stored = self.decision.model_dump(include=set(OperatingPoint.model_fields))
        return OperatingPoint(positive_class=self.positive_class, **stored)

    def blob_names(self) -> list[str]:
        return sorted(set(re.findall(NAME, self.model_dump_json())))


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
