"""The service's answers, as OpenAPI shows them."""

from importlib.util import find_spec
from typing import Literal, Self

from pydantic import BaseModel, Field

from lesionboard.data.case import Box, Region, Solid
from lesionboard.data.clinical import Kind
from lesionboard.data.regions.marks import Outline
from lesionboard.inference.answers import Examination, FindingAnswer, Prediction
from lesionboard.inference.locating import Origin
from lesionboard.inference.model import Model


def can_explain() -> bool:
    return find_spec("timm") is not None


class ModelName(BaseModel):
    name: str = Field(examples=["breast"])
    version: str | None = Field(examples=["3"])


class Decided(BaseModel):
    prediction: str = Field(
        description="The positive class if it reaches `threshold`, else the most probable other class",
        examples=["malignant"],
    )
    most_probable: str = Field(examples=["malignant"])
    threshold: float | None = Field(
        description="The cut-off on the positive class's probability for this answer, if there is one",
        examples=[0.22],
    )
    probabilities: dict[str, float] = Field(examples=[{"benign": 0.13, "malignant": 0.87}])
    prediction_set: list[str] = Field(
        description="Holds the true class at the model's coverage", examples=[["malignant"]]
    )
    out_of_distribution: bool = Field(
        description="An image is of another kind than the training images"
    )
    unfamiliar_scanner: bool = Field(
        description="It is of their kind, but unlike them: recalibrate"
    )
    above_threshold: bool | None = Field(
        description="The positive class reaches the operating point"
    )
    image_only: dict[str, float] | None = Field(description="Without the clinical variables")
    clinical_only: dict[str, float] | None = Field(description="From the clinical variables alone")
    clinical_missing: list[str] = Field(
        description="Variables with no value, or an unknown category"
    )
    parts: dict[str, float] = Field(
        description="Each variable's log odds for the positive class, or else for the prediction"
    )
    model: ModelName


class Answer(Decided):
    disagreement: float = Field(description="Between the members, from 0 to 1", examples=[0.06])
    conflict: float | None = Field(description="With evidence fusion only")
    uncommitted: float | None = Field(description="With evidence fusion only")
    members: dict[str, dict[str, float]] = Field(description="Each member's own probabilities")
    findings: list[FindingAnswer] = Field(
        description="Each separate lesion, with the one that is answered for first"
    )
    region: Origin = Field(
        description="Whether the lesion's region was given or found, or there is none"
    )
    outline: Outline | None = Field(description="The lesion's [x, y] corners, in the stored frame")
    box: Box | None = Field(description="Its x, y, width and height")
    frame: int = Field(description="The frame that was classified")
    confidence: float | None = Field(description="The finder's, from 0 to 1", examples=[0.97])
    size_mm: float | None = Field(description="The longest diameter, where the spacing is known")
    solid: Solid | None = Field(description="With a mask volume, the lesion's size and shape in 3D")
    note: str | None = Field(
        description="Set when nothing convincing was found, and there is no normal class"
    )

    @classmethod
    def of(cls, model: Model, prediction: Prediction) -> Self:
        name = ModelName(name=model.name, version=model.version)
        return cls(**vars(prediction), model=name)


class ExaminationAnswer(Decided):
    missing_views: list[str] = Field(
        description="Views that the model learnt from, and did not get"
    )
    images: list[Answer] = Field(description="Each image's own answer, in order")

    @classmethod
    def of(cls, model: Model, examination: Examination) -> Self:
        images = [Answer.of(model, image) for image in examination.images]
        return cls(**vars(examination) | {"images": images}, model=images[0].model)


class Failure(BaseModel):
    detail: str = Field(
        examples=["the model needs the lesion's region: give a `mask` that is not empty"]
    )


class Batch(BaseModel):
    results: list[Answer | Failure] = Field(description="One for each image, in order")


class FileRole(BaseModel):
    role: Literal["image", "mask"]


class Health(BaseModel):
    status: str = Field(examples=["ready"])


class Variable(BaseModel):
    name: str
    kind: Kind
    levels: tuple[str, ...] = Field(description="The categories that the model knows")


class ModelFacts(ModelName):
    classes: list[str]
    positive_class: str | None
    needs: Region = Field(description="The region that a request has to carry")
    finder: bool = Field(description="Whether it finds the lesion itself, and takes a click")
    members: list[str] = Field(description="Like the rest, those of the headline way")
    combiner: str
    threshold: float | None
    operating_point: str | None = Field(description="The threshold and its promise, in words")
    coverage: float
    precision: str
    views: list[str] = Field(description="Those of an examination that it learnt from")
    clinical: list[Variable]
    explains: bool = Field(description="Whether this installation has /explain")
    maps_tissue: bool = Field(
        description="Whether it classifies patches, and explains with a tumour map"
    )

    @classmethod
    def of(cls, model: Model) -> Self:
        manifest = model.manifest.answering(model.manifest.headline)
        effects = manifest.clinical.fused.effects if manifest.clinical else ()
        return cls(
            name=model.name,
            version=model.version,
            classes=list(model.classes),
            positive_class=manifest.positive_class,
            needs=manifest.needs,
            finder=manifest.finder is not None,
            members=[member.name for member in manifest.members],
            combiner=manifest.combiner_name,
            threshold=manifest.decision.threshold,
            operating_point=str(manifest.operating_point) if manifest.operating_point else None,
            coverage=manifest.decision.coverage,
            precision=manifest.precision,
            views=list(manifest.examiner.views) if manifest.examiner else [],
            clinical=[Variable(**dict(effect)) for effect in effects],
            explains=can_explain(),
            maps_tissue=bool(manifest.tissue_window),
        )
