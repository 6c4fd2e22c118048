"""The base of everything that is written down in params, plans and bundles."""

import hashlib
import json
import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_jsonable_python

from lesionboard.errors import ParamsError, suggestion

Name = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,99}$")]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def fingerprint(*parts: Any) -> str:
    """A stable short hash of specs and plain data."""
    text = json.dumps(parts, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def look_up[T](name: str, registry: Mapping[str, T], what: str) -> T:
    """A registered class, or one from another package, named as `module:Class`."""
    if name in registry:
        return registry[name]
    if ":" not in name:
        raise ValueError(f"unknown {what} {name!r}: {suggestion(name, registry)}")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        ours = (getattr(error, "name", None) or "").startswith("lesionboard")
        remedy = "make it import from lesionboard.extend" if ours else "install its package"
        raise ValueError(f"cannot import the {what} {name!r} ({error}): {remedy}") from error


def field_names(annotation: Any) -> set[str]:
    """Every key that may appear anywhere under a spec."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return set(fields).union(*(field_names(field.annotation) for field in fields.values()))
    return set().union(*map(field_names, get_args(annotation)))


def explained(error: ValidationError, where: str, *schemas: type[Spec]) -> ParamsError:
    """Turn a validation error into a one-line error that gives each wrong key's dotted name."""
    faults: dict[Any, str] = {}
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        if fault["type"] == "extra_forbidden":
            known = set[str]().union(*map(field_names, schemas))
            message = f"unknown key: {suggestion(str(fault['loc'][-1]), known)}"
        elif fault["type"] == "string_pattern_mismatch":
            message = "use letters, digits, and . + - _ after the first"
        elif fault["type"] in ("value_error", "missing"):
            message = fault["msg"].removeprefix("Value error, ")
        else:
            message = f"{fault['msg']}, not {str(fault['input'])[:60]}"
        # A fault in the defaults shows in every member; once is enough.
        faults.setdefault((fault["loc"][-1:], message), f"{key}: {message}" if key else message)
    return ParamsError(f"{where}: {'; '.join(faults.values())}")
