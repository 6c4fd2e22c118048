"""The options that steer readers."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from lesionboard.data.labels import label_key
from lesionboard.data.table import column_key, tidy
from lesionboard.errors import suggestion
from lesionboard.spec import Spec

BOX_ROLES = ("x", "y", "width", "height", "xmin", "ymin", "xmax", "ymax", "box", "xywh", "xyxy")
CELL_ROLES = (
    *("image", "label", "patient", "lesion", "view", "mask", "mask_label", "organ_mask"),
    *("split", "site", "frame", "phase", "spacing"),
)
ROLES = (*CELL_ROLES, *BOX_ROLES)
NO_COLUMN = "none"


def _as_typed(value: Any) -> Any:
    """YAML reads the class name `true` as a boolean."""
    return str(value) if isinstance(value, bool) else value


ClassName = Annotated[str, BeforeValidator(_as_typed)]


def _as_list(names: Any) -> Any:
    return names.split(",") if isinstance(names, str) else names or ()


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple({tidy(name).casefold(): tidy(name) for name in names if column_key(name)}.values())


ColumnNames = Annotated[
    tuple[str, ...], BeforeValidator(_as_list), AfterValidator(_distinct), Field(max_length=200)
]


class Conventions(Spec):
    """How one data set is written."""

    columns: dict[str, str] = {}  # role: the sheet's own name for it
    patient_pattern: str | None = None
    labels: dict[ClassName, ClassName | None] = {}  # label: its class, or None to leave it out
    mask_label: str | None = None

    @field_validator("columns", "labels", mode="before")
    @classmethod
    def _may_be_empty(cls, mapping: Any) -> Any:
        return {} if mapping is None else mapping

    @field_validator("mask_label", mode="before")
    @classmethod
    def _colour_as_text(cls, label: Any) -> Any:
        return ",".join(map(str, label)) if isinstance(label, list | tuple) else label

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in columns.keys() - set(ROLES):
            raise ValueError(f"{role!r} is no column of a sheet: {suggestion(role, ROLES)}")
        return columns

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from error
        return pattern

    @field_validator("labels")
    @classmethod
    def _one_class_each(cls, labels: dict[str, str | None]) -> dict[str, str | None]:
        classes: dict[str, str | None] = {}
        for label, name in labels.items():
            if name is not None and not name.strip():
                raise ValueError(f"{label!r} has an empty class: name one, or write null")
            if classes.setdefault(label_key(label), name) != name:
                raise ValueError(f"{label!r} is given two classes, in two spellings: keep one")
        return {label: name and tidy(name) for label, name in labels.items()}


class Reading(Conventions):
    unusable: Literal["stop", "leave_out"] = "stop"
    regions: Literal["auto", "box", "none"] = "auto"
    readers: ColumnNames = ()

    @property
    def required_readers(self) -> tuple[str, ...]:
        return self.readers

    @property
    def no_patient_column(self) -> bool:
        return self.ignores("patient")

    def ignores(self, role: str) -> bool:
        """Whether the user said that no column has this role."""
        optional = role not in ("image", "label")
        return optional and self.columns.get(role, "").strip().casefold() == NO_COLUMN

    def class_of(self, label: str) -> str | None:
        """None for a label that is left out."""
        key = label_key(label)
        return next((new for old, new in self.labels.items() if label_key(old) == key), label)

    def names_of(self, role: str) -> list[str]:
        """The user's own names for a column."""
        return [self.columns[role]] if role in self.columns else []

    def for_header(self, header: Sequence[str]) -> Self:
        return self

    def for_images(self, images: Sequence[str]) -> Self:
        return self


class Remembered(Reading):
    """A study's conventions applied to other data. Those that do not fit are skipped."""

    known_columns: list[tuple[str, str]] = []  # role and name, likeliest first
    known_patterns: list[str] = []
    known_readers: tuple[str, ...] = ()  # those of `readers` that the data may lack

    @property
    def required_readers(self) -> tuple[str, ...]:
        return tuple(name for name in self.readers if name not in self.known_readers)

    def names_of(self, role: str) -> list[str]:
        return super().names_of(role) or [name for own, name in self.known_columns if own == role]

    def for_header(self, header: Sequence[str]) -> Self:
        free = {*map(column_key, header)} - {*map(column_key, self.columns.values())} | {NO_COLUMN}
        own_box = not self.columns.keys().isdisjoint(BOX_ROLES)
        fitting = {
            role: name
            for role, name in reversed(self.known_columns)
            if column_key(name) in free and not (own_box and role in BOX_ROLES)
        }
        return self.model_copy(update={"columns": fitting | self.columns})

    def for_images(self, images: Sequence[str]) -> Self:
        fitting = (p for p in self.known_patterns if all(patient_in(name, p) for name in images))
        pattern = self.patient_pattern or next(fitting, None)
        return self.model_copy(update={"patient_pattern": pattern})


def merged_labels(
    base: Mapping[str, str | None], over: Mapping[str, str | None]
) -> dict[str, str | None]:
    replaced = set(map(label_key, over))
    return {**{old: new for old, new in base.items() if label_key(old) not in replaced}, **over}


def patient_in(image: str, pattern: str) -> str | None:
    name = image.replace("\\", "/")
    match = re.search(pattern, name if "/" in pattern else name.rpartition("/")[2])
    return match[1 if match.re.groups else 0] if match else None
