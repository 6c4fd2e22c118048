"""The service's requests, as OpenAPI shows them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, File, Form, Request, UploadFile
from pydantic import TypeAdapter, ValidationError

from lesionboard.data.case import Scan
from lesionboard.data.clinical import Facts
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.data.formats.base import Stack
from lesionboard.data.readers.boxes import parse_box, parse_click
from lesionboard.data.readers.sheets import parse_spacing
from lesionboard.errors import DataError
from lesionboard.inference.model import Model

MAX_BATCH = 64
CLINICAL = Form(description="The clinical variables, as JSON", examples=['{"age": 61}'])
CLINICAL_VALUES = TypeAdapter(dict[str, str | int | float | bool | None])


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
    view: Annotated[str, Form(description="Its role in an examination", examples=["CC"])] = ""
    clinical: Annotated[str, CLINICAL] = ""

    def facts(self, model: Model) -> Facts:
        try:
            values = CLINICAL_VALUES.validate_json(self.clinical.strip() or "{}")
        except ValidationError as error:
            raise DataError(
                '`clinical` is not a JSON object of names and values: write it as {"age": 61}'
            ) from error
        return model.facts(self.view.strip(), self.phase.strip(), values)

    def scan(self, model: Model) -> Scan:
        """When nothing chooses a frame, the model's finder does."""
        return self.read(self.stack(), search_frames=model.manifest.finder is not None)

    def stack(self) -> Stack:
        return open_stack(self.image.file.read())

    def read(self, stack: Stack, *, any_frame: bool = False, search_frames: bool = False) -> Scan:
        masks = []
        if self.mask and (self.mask.size or self.mask.filename):
            self.mask.file.seek(0)
            masks.append(self.mask.file.read())
        return read_scan(
            stack,
            masks=masks,
            box=parse_box([cell.strip() for cell in self.box.strip(" []()").split(",")]),
            mask_label=self.mask_label,
            frame=self.frame,
            phase=self.phase,
            click=parse_click(self.click),
            any_frame=any_frame,
            search_frames=search_frames,
            spacing=parse_spacing(self.spacing),
            name=self.image.filename or "",
        )


async def one_case(request: Request, upload: Annotated[Upload, Depends()]) -> Upload:
    """FastAPI would keep the last of a repeated field, and drop the others in silence."""
    form = await request.form()
    for name in vars(upload):
        if (count := len(form.getlist(name))) > 1:
            raise DataError(
                f"`{name}` is given {count} times: give it once, or use /predict/batch or "
                "/predict/examination"
            )
    return upload


@dataclass
class Uploads:
    """Each field but `image` is given once for every image, in order, or not at all."""

    image: Annotated[list[UploadFile], File(max_length=MAX_BATCH)]
    mask: Annotated[list[UploadFile], File(default_factory=list)]
    box: Annotated[list[str], Form(default_factory=list)]
    frame: Annotated[list[int | Literal[""]], Form(default_factory=list)]
    spacing: Annotated[list[str], Form(default_factory=list)]
    mask_label: Annotated[list[str], Form(default_factory=list)]
    phase: Annotated[list[str], Form(default_factory=list)]
    click: Annotated[list[str], Form(default_factory=list)]
    view: Annotated[list[str], Form(default_factory=list)]
    clinical: Annotated[list[str], Form(default_factory=list)]

    def each(self) -> list[Upload]:
        given = {name: values for name, values in vars(self).items() if values}
        for name, values in given.items():
            if len(values) != len(self.image):
                raise DataError(f"give `{name}` once for every image, or not at all")
        rows = (zip(given, own, strict=True) for own in zip(*given.values(), strict=True))
        return [Upload(**{name: value for name, value in row if value != ""}) for row in rows]
