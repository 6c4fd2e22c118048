"""params.yaml: its schema, and reading and changing it."""

from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from lesionboard.data.reading import ClassName, ColumnNames, Conventions, Reading, merged_labels
from lesionboard.data.splits import Splitting
from lesionboard.data.table import column_key
from lesionboard.data.tissue import TissueTask
from lesionboard.ensemble.settings import Ensembling, Trust
from lesionboard.errors import ParamsError, suggestion
from lesionboard.files import atomic
from lesionboard.members.finder_settings import FinderSettings
from lesionboard.members.kinds import KINDS, Members
from lesionboard.planning.scaling import BUDGET_MINUTES, Scale, capped, scaled_members
from lesionboard.spec import Name, Spec, explained

FILE_NAME = "params.yaml"
UNSET = "default"  # the value of a member's key that is listed, but not set
MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # once aliases are expanded


class SetConventions(Conventions):
    """One data set's overrides. An absent key is inherited, unlike one that is set to null."""

    @model_serializer(mode="wrap")
    def _only_given(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


class Data(Reading):
    train: dict[Name, str] = {}
    external: dict[Name, str] = {}
    simulated_patients: int | None = Field(None, ge=8, le=100_000)
    shared_ids: bool = False
    clinical: ColumnNames = ()
    balance_shortcuts: bool = True
    tissue: TissueTask | None = None
    sets: dict[Name, SetConventions] = {}

    def reading_for(self, name: str) -> Reading:
        """How to read one data set: the shared keys, under its own."""
        own = self.sets.get(name, SetConventions())
        values = self.model_dump(include=set(Reading.model_fields)) | own.model_dump()
        values["columns"] = self.columns | own.columns
        values["labels"] = merged_labels(self.labels, own.labels)
        if self.tissue:  # patches are cut along the outline, whatever the members use
            values["regions"] = "auto"
        return Reading(**values)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.train or self.external) == bool(self.simulated_patients):
            raise ValueError(
                "a study is either simulated or has `train` data: use lesionboard init --data"
            )
        for name in self.train.keys() & self.external.keys():
            raise ValueError(f"{name!r} is both a training and an external set: rename one")
        for name in self.clinical:
            if column_key(name) in map(column_key, self.readers):
                raise ValueError(
                    f"{name!r} is in both `clinical` and `readers`, and a reader's score must not "
                    "reach the model that it is compared with: remove one"
                )
        known = self.train | self.external
        for name in self.sets.keys() - known.keys():
            raise ValueError(f"sets.{name} is no data set of this study: {suggestion(name, known)}")
        return self


class Params(Spec):
    name: Name
    seed: int = Field(0, ge=0, lt=2**31)
    data: Data
    positive_class: ClassName | None = None
    split: Splitting = Splitting()
    scale: Scale = "full"
    budget_minutes: float | None = Field(None, gt=0)
    final_model: Literal["refit", "folds"] = "folds"
    weights_dir: str | None = None
    executor: Literal["local", "ray"] = "local"
    workers: int | None = Field(None, ge=1, le=256)
    log_report: bool = False
    trust: Trust = Trust()
    ensemble: Ensembling = Ensembling()
    finder: FinderSettings | None = FinderSettings()
    defaults: dict[str, dict[str, Any]] = {}
    members: Members = Field(min_length=1, max_length=200)

    @field_validator("finder", mode="before")
    @classmethod
    def _is_keys_or_null(cls, finder: Any) -> Any:
        if isinstance(finder, bool | str):
            raise ValueError("write null for no finder, or {} for the default one")
        return finder

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, values: Any) -> Any:
        """Fill each member from its kind's defaults. A member set to null is switched off."""
        defaults, members = values.get("defaults") or {}, values.get("members")
        if not (isinstance(members, dict) and isinstance(defaults, dict)):
            return values
        filled = {
            name: merged(defaults.get(str(own.get("kind"))), _only_set(own))
            if isinstance(own, dict)
            else own
            for name, own in members.items()
            if own is not None
        }
        return {**values, "members": filled}

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for kind in self.defaults.keys() - {
            *KINDS,
            *(member.kind for member in self.members.values()),
        }:
            raise ValueError(f"defaults.{kind} is no member kind: {suggestion(kind, KINDS)}")
        uses = {name: member.uses for name, member in self.members.items()}
        for user, names in [
            *uses.items(),
            *((n, f.members) for n, f in self.ensemble.fixed.items()),
        ]:
            for name in set(names) - uses.keys():
                raise ValueError(
                    f"{user} uses the unknown member {name!r}: {suggestion(name, uses)}"
                )
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            raise ValueError(
                f"{' and '.join(error.args[1][1:])} use each other: break the circle"
            ) from error
        return self


def _only_set(keys: dict[str, Any]) -> dict[str, Any]:
    """A section with nothing set is left out too, as its default may differ from its keys'."""
    kept = {k: _only_set(v) if isinstance(v, dict) else v for k, v in keys.items() if v != UNSET}
    return {key: value for key, value in kept.items() if value != {} or keys[key] == {}}


def scaled(params: Params) -> Params:
    """The parameters with their `scale` applied."""
    if params.scale == "full":
        return params
    members, names = scaled_members(params.members, params.scale, bool(params.data.tissue))
    fixed = {
        n: {"members": [names[m] for m in f.members]} for n, f in params.ensemble.fixed.items()
    }
    changes = {
        "split": capped(params.split.model_dump()),
        "ensemble": merged(capped(params.ensemble.model_dump()), {"fixed": fixed}),
        "budget_minutes": params.budget_minutes or BUDGET_MINUTES,
        "defaults": {},
        "members": members,
    }
    return Params.model_validate(params.model_dump() | changes)


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}


def validate(document: Any) -> Params:
    try:
        return Params.model_validate(_plain(document, [MAX_VALUES]))
    except ValidationError as error:
        raise explained(error, FILE_NAME, Params, *KINDS.values()) from error
    except RecursionError as error:
        raise ParamsError(f"{FILE_NAME} is nested too deeply: flatten it") from error


def _plain(value: Any, allowance: list[int]) -> Any:
    allowance[0] -= 1
    if allowance[0] < 0:
        raise ParamsError(
            f"{FILE_NAME} has more than the limit of {MAX_VALUES:,} values: shorten it"
        )
    if isinstance(value, Mapping):
        return {key: _plain(item, allowance) for key, item in value.items()}
    return [_plain(item, allowance) for item in value] if isinstance(value, list) else value


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return YAML().load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = " ".join(str(getattr(error, "problem", None) or error).split())[:120]
        line = f" line {mark.line + 1}" if mark else ""
        raise ParamsError(f"{where}{line} is not valid YAML ({cause}): correct it") from error


def read_document(study: Path) -> Any:
    path = study / FILE_NAME
    if not path.is_file():
        raise ParamsError(
            f"{study} is not a study, as it has no {FILE_NAME}: make one with lesionboard init"
        )
    if path.stat().st_size > MAX_BYTES:
        raise ParamsError(f"{FILE_NAME} is past the limit of {MAX_BYTES:,} bytes: shorten it")
    document = parse_yaml(path.read_bytes(), FILE_NAME)
    if not isinstance(document, Mapping):
        raise ParamsError(f"{FILE_NAME} holds no keys: restore it with git checkout {FILE_NAME}")
    return document


def read_params(study: Path) -> Params:
    return validate(read_document(study))


def write_document(study: Path, document: Any) -> None:
    yaml = YAML()
    yaml.width = 120
    yaml.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    with atomic(study / FILE_NAME, durable=True) as scratch:
        yaml.dump(document, scratch)


def assign(document: Any, settings: Sequence[str]) -> None:
    """Apply each KEY=VALUE, where KEY is dotted and VALUE is YAML."""
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not (key and equals):
            raise ParamsError(
                f"--set {setting} has no value: write KEY=VALUE, such as split.folds=3"
            )
        *path, last = key.strip().split(".")
        section = document
        for part in path:
            if section.get(part) in (None, UNSET):
                section[part] = {}
            section = section[part]
            if not isinstance(section, Mapping):
                raise ParamsError(f"--set {key}: {part} has no keys, so set it as a whole")
        section[last] = parse_yaml(value, f"--set {key}")
