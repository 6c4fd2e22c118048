"""What a reader returns, and the options that steer readers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import field_validator

from lesionboard.data.case import Entry
from lesionboard.errors import DataError, suggestion
from lesionboard.spec import Spec

ROLES = (
    *("image", "label", "patient", "lesion", "mask", "x", "y", "width", "height"),
    *("split", "site", "frame", "spacing"),
)
SPLITS = dict.fromkeys(("train", "training", "val", "valid", "validation", "dev"), "train") | {
    "test": "test",
    "testing": "test",
}


class Reading(Spec):
    columns: dict[str, str] = {}  # role: the sheet's own name for it
    patient_pattern: str | None = None

    @property
    def no_patient_column(self) -> bool:
        return self.columns.get("patient", "").strip().casefold() == "none"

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


@dataclass
class Problem:
    kind: str
    message: str
    images: list[str] = field(default_factory=list)
    fatal: bool = False


def unusable(image: str, cause: object) -> Problem:
    return Problem("unusable", f"{image}: {cause}", [image], fatal=True)


def raise_fatal(problems: list[Problem]) -> None:
    """Report all bad files together."""
    messages = list(dict.fromkeys(problem.message for problem in problems if problem.fatal))
    if len(messages) > 1:
        raise DataError("\n  ".join([f"{len(messages)} cases cannot be used:", *messages]))
    if messages:
        raise DataError(messages[0])


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Each file that the data set needs, by its place in a copy of the data set.
    files: dict[str, Path] = field(default_factory=dict)
