"""What a run records of its inputs. Paths and the names of data sets, columns and sites stay out."""

import io
import json
import platform
from collections import Counter
from functools import reduce
from importlib import metadata
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from lesionboard.data.case import Case
from lesionboard.runtime import cores
from lesionboard.study.params import FILE_NAME, Params
from lesionboard.version import __version__

WITHHELD = "(in the commit)"
PRIVATE = {
    "data": (
        *("train", "external", "columns", "patient_pattern", "labels", "mask_label", "sets"),
        *("clinical", "readers"),
    ),
    "split": ("test_site",),
}


def logged_params(params: Params) -> dict[str, Any]:
    keys = {"seed", "scale", "budget_minutes", "final_model", "trust", "ensemble"}
    split = {"folds": params.split.folds, "repeats": params.split.repeats}
    return params.model_dump(mode="json", include=keys) | split


def _withhold(params: dict[str, Any]) -> None:
    places = [(params.get(name) or {}, keys) for name, keys in PRIVATE.items()]
    for section, keys in [*places, (params, ("weights_dir",))]:
        section.update({key: WITHHELD for key in keys if section.get(key)})


def _read(path: Path) -> Any:
    return YAML(typ="safe").load(path.read_bytes())  # without its comments


def _as_text(document: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def shareable_params(root: Path) -> str:
    _withhold(document := _read(root / FILE_NAME))
    return _as_text(document)


def ran_with_these_params(root: Path) -> bool:
    """False if params.yaml was edited since a stage read it."""
    document, lock = _read(root / FILE_NAME), root / "dvc.lock"
    for stage in _read(lock)["stages"].values() if lock.exists() else ():
        for key, value in stage.get("params", {}).get(FILE_NAME, {}).items():
            if reduce(lambda section, part: section.get(part), key.split("."), document) != value:
                return False
    return True


def environment_of(root: Path) -> dict[str, Any]:
    """What decides a result besides the commit."""
    code = root / "outputs" / "code.txt"
    facts = json.loads(code.read_bytes()) if code.exists() else {}
    packages = {each.name.lower(): each.version for each in metadata.distributions()}
    return {
        "lesionboard": __version__,
        **{key: facts.get(key) for key in ("code", "precision", "weights")},
        "python": platform.python_version(),
        "processor": platform.machine(),
        "cores": cores(),
        "packages": dict(sorted(packages.items())),
    }


def lineage_files(root: Path) -> tuple[dict[str, str], str]:
    """The files to log, by name, and DVC's hash of the data."""
    files = {
        FILE_NAME: shareable_params(root),
        "plan.json": json.dumps(json.loads((root / "outputs/plan.json").read_bytes()), indent=1),
        "environment.json": json.dumps(environment_of(root), indent=1),
    }
    if not (root / "dvc.lock").exists():
        return files, ""
    lock = _read(root / "dvc.lock")
    for stage in lock["stages"].values():
        _withhold(stage.get("params", {}).get(FILE_NAME, {}))
    read = lock["stages"].get("ingest", {}).get("deps", [])
    data = next((dependency["md5"] for dependency in read if dependency["path"] == "data"), "")
    return files | {"dvc.lock": _as_text(lock)}, data


def counts_of(cases: list[Case], classes: list[str]) -> dict[str, Any]:
    by_label = Counter(case.label for case in cases)
    return {
        "cases": len(cases),
        "patients": len({case.person for case in cases if case.patient}),
        "by_class": {name: by_label[name] for name in classes},
    }
