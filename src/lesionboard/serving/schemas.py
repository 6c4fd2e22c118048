"""The service's requests and answers, as OpenAPI shows them."""

from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, File, Form, Request, UploadFile
from pydantic import BaseModel, Field

from lesionboard.data.case import Box, Region, Scan
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.readers.boxes import parse_box, parse_click
from lesionboard.data.readers.sheets import parse_spacing
from lesionboard.data.regions.marks import Outline
from lesionboard.errors import DataError
from lesionboard.inference.locating import Origin
from lesionboard.inference.model import FindingAnswer, Model, Prediction


@dataclass
class Upload:
    image: Annotated[
        UploadFile, File(description="PNG, JPEG, TIFF, BMP, PGM, DICOM, NIfTI, NRRD or MetaImage")
    ]
    mask: Annotated[
        UploadFile | None,
        File(description="An image or volume, JSON outlines, DICOM SEG or RTSTRUCT"),
    ] = None
    box: Annotated[
        str, Form(description="x,y,width,height in pixels", examples=["70,402,106,81"])
    ] = ""
    frame: Annotated[int | None, Form(description="Of a cine loop or volume, from 0")] = None
    spacing: Annotated[str, Form(description="Millimetres a pixel", examples=["0.08"])] = ""
    mask_label: Annotated[
        str, Form(description="The lesion's value, colour or name in the mask", examples=["2"])
    ] = ""
    phase: Annotated[str, Form(description="Of a dynamic series or 4D volume, from 0")] = ""
    click: Annotated[
        str, Form(description="x,y of a point in the lesion", examples=["120,440"])
    ] = ""

    def scan(self, model: Model | None = None) -> Scan:
        """When nothing chooses a frame, the model's finder does. With no model, it is the middle one."""
        stack = open_stack(self.image.file.read())
        return read_scan(
            stack,
            masks=[self.mask.file.read()]
            if self.mask and (self.mask.size or self.mask.filename)
            else [],
            box=parse_box([cell.strip() for cell in self.box.strip(" []()").split(",")]),
            mask_label=self.mask_label,
            frame=self.frame,
            phase=self.phase,
            click=parse_click(self.click),
            any_frame=model is None,
            search_frames=bool(model and model.manifest.finder),
            spacing=parse_spacing(self.spacing),
            name=self.image.filename or "",
        )


async def one_case(request: Request, upload: Annotated[Upload, Depends()]) -> Upload:
    """FastAPI would keep the last of a repeated field, and drop the others in silence."""
    form = await request.form()
    for name in vars(upload):
        if (count := len(form.getlist(name))) > 1:
            raise DataError(f"`{name}` is given {count} times: give it once, or use /predict/batch")
    return upload


class ModelName(BaseModel):
    name: str = Field(examples=["breast"])
    version: str | None = Field(examples=["3"])


class Answer(BaseModel):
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
    disagreement: float = Field(description="Between the members, from 0 to 1", examples=[0.06])
    out_of_distribution: bool = Field(description="The image is unlike the training images")
    above_threshold: bool | None = Field(
        description="The positive class reaches the operating point"
    )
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
    note: str | None = Field(
        description="Set when nothing convincing was found, and there is no normal class"
    )
    model: ModelName

    @classmethod
    def of(cls, model: Model, prediction: Prediction) -> Self:
        name = ModelName(name=model.name, version=model.version)
        return cls(**vars(prediction), model=name)


class Failure(BaseModel):
    detail: str = Field(
        examples=["the model needs the lesion's region: give a `mask` that is not empty"]
    )


class Batch(BaseModel):
    results: list[Answer | Failure] = Field(description="One for each image, in order")


class Health(BaseModel):
    status: str = Field(examples=["ready"])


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

    @classmethod
    def of(cls, model: Model) -> Self:
        manifest = model.manifest.answering(model.manifest.headline)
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
        )
