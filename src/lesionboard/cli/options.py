"""The arguments and options that commands share, and their values as the API takes them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from lesionboard.errors import ParamsError

Study = Annotated[Path, Argument(help="A study folder.")]
Registry = Annotated[str, Argument(help="A study folder, or models:/NAME.", metavar="[STUDY]")]
Model = Annotated[str, Argument(help="A study (its champion), a bundle, or models:/NAME@ALIAS.")]
Data = Annotated[
    Path, Argument(help="A label sheet, its folder, class folders, or a MedMNIST .npz.")
]
Input = Annotated[Path, Argument(help="An image, a folder or a sheet.", metavar="INPUT")]
Out = Annotated[Path, Option(help="Where to write.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Settings = Annotated[
    list[str] | None, Option("--set", help="KEY=VALUE, with a dotted key. Repeatable.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", help="ROLE=NAME, such as label=Diagnosis or patient=none. Repeatable."),
]
Pattern = Annotated[
    str | None, Option(help="A regular expression for the patient id in a file's name.")
]
Labels = Annotated[
    list[str] | None,
    Option("--label", help="LABEL=CLASS to rename or merge, LABEL=null to leave out. Repeatable."),
]
MaskLabel = Annotated[
    str | None, Option(help="The lesion's value, colour or name in masks with several labels.")
]
Unusable = Annotated[
    Literal["stop", "leave_out"] | None, Option(help="What to do about cases that cannot be read.")
]
Phase = Annotated[str | None, Option(help="The phase of a single series or volume with several.")]
Mask = Annotated[Path | None, Option(help="The mask of a single image.")]
Box = Annotated[str | None, Option(help="The box of a single image: x,y,width,height.")]
Click = Annotated[str | None, Option(help="A point in the lesion of a single image: x,y.")]
Frame = Annotated[int | None, Option(help="The frame of a single cine loop or volume, from 0.")]
Clinical = Annotated[list[str] | None, Option(help="NAME=VALUE, for a single image. Repeatable.")]
Readers = Annotated[
    list[str] | None, Option("--reader", help="A column of a reader's scores. Repeatable.")
]
Version = Annotated[str | None, Option(help="A version's number or alias.")]


def _pairs(option: str, given: list[str] | None, form: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in given or []]
    for key, _, value in pairs:
        if not value:
            raise ParamsError(f"--{option} {key} has no value: write {form}")
    return {key.strip(): value for key, _, value in pairs}


def reading_options(
    columns: list[str] | None,
    mask_label: str | None,
    pattern: str | None = None,
    labels: list[str] | None = None,
    unusable: str | None = None,
) -> dict[str, Any]:
    """Collect only the options that were given, so that the study's settings fill in the rest."""
    names = _pairs("column", columns, "ROLE=NAME, such as label=Diagnosis")
    classes = _pairs("label", labels, "LABEL=CLASS, or LABEL=null to leave it out")
    options = {
        "columns": {role.lower(): name for role, name in names.items()},
        "mask_label": mask_label,
        "patient_pattern": pattern,
        "labels": {label: None if name == "null" else name for label, name in classes.items()},
        "unusable": unusable,
    }
    return {key: value for key, value in options.items() if value}


def region_options(
    mask: Path | None, box: str | None, frame: int | None, phase: str | None
) -> dict[str, Any]:
    from lesionboard.data.readers.boxes import parse_box

    return {"mask": mask, "box": parse_box((box or "").split(",")), "frame": frame, "phase": phase}


def click_option(click: str | None) -> tuple[int, int] | None:
    from lesionboard.data.readers.boxes import parse_click

    return parse_click(click or "")


def clinical_option(given: list[str] | None) -> dict[str, str] | None:
    return _pairs("clinical", given, "NAME=VALUE, such as age=61") or None
