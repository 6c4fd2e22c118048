"""The types and checks of the arguments that the API's functions share."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pydantic import ValidationError

from lesionboard.data.reading import Reading
from lesionboard.spec import Spec, explained

if TYPE_CHECKING:
    from lesionboard.inference.model import Model

Place = str | Path
Settings = Mapping[str, Any] | Sequence[str]


class ReadingOptions(TypedDict, total=False):
    """The keywords that say how to read a data set. docs/parameters.md describes each."""

    columns: Mapping[str, str]  # role: the sheet's own name for it
    patient_pattern: str | None
    labels: Mapping[str, str | None]  # label: its class, or None to leave it out
    mask_label: str | int | None
    unusable: Literal["stop", "leave_out"]
    readers: Sequence[str]  # columns of scores or diagnoses to compare the model with


def validated[S: Spec](schema: type[S], values: Any) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise explained(error, "Options", schema) from error


def reading_for(model: Place | Model, source: Place, options: ReadingOptions) -> Reading:
    from lesionboard.lifecycle.remembered import recall

    return recall(model, Path(source), validated(Reading, options))


def assignments(settings: Settings) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in settings.items()]
    return list(settings)
