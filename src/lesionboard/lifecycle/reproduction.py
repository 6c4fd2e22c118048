"""Rebuilding a registered version from what its run recorded."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionboard.console import say
from lesionboard.errors import ModelError, ParamsError
from lesionboard.inference.manifest import bundle_hash
from lesionboard.study.lineage import environment_of
from lesionboard.study.restoring import rebuild
from lesionboard.tracking.registry import Registry, Version
from lesionboard.versioning import LIBRARIES


@dataclass
class Reproduction:
    version: str
    commit: str
    identical: bool
    differences: list[str]  # between the recorded installation and this one


def reproduce(registry: Registry, study: Path, reference: str, out: Path) -> Reproduction:
    version, existed = registry.get(reference), out.exists()
    if existed and (not out.is_dir() or any(out.iterdir())):
        raise ParamsError(f"{out} exists and is not empty: choose a new folder")
    if base := version.tags.get("recalibrates"):
        raise ModelError(
            f"Version {version.version} recalibrates version {base} on a sample that the study does "
            f"not hold: reproduce version {base}, and recalibrate that on the same sample"
        )
    if base := version.tags.get("distils"):
        raise ModelError(
            f"Version {version.version} is the student of version {base}: reproduce version {base}, "
            "and distil the study that this makes"
        )
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit := version.tags.get("commit", "")):
        raise ModelError(
            f"Version {version.version} records no commit, as it is from an earlier release or a "
            "study outside git, or params.yaml was edited before it was registered: run the study again"
        )
    recorded = _recorded_environment(registry, version)
    out.mkdir(parents=True, exist_ok=True)
    try:
        rebuild(study.resolve(), commit, out.resolve(), say)
    except BaseException:
        shutil.rmtree(out)
        if existed:
            out.mkdir()
        raise
    identical = bundle_hash(out / "outputs" / "bundle") == version.tags["bundle"]
    then, now = map(_what_matters, (recorded, environment_of(out)))
    differences = [
        f"{key} was {then[key]}, and is {now[key]}" for key in now if then[key] != now[key]
    ]
    return Reproduction(version.version, commit, identical, differences)


def _recorded_environment(registry: Registry, version: Version) -> dict[str, Any]:
    uri = f"{version.source.removesuffix('/model')}/lineage/environment.json"
    with tempfile.TemporaryDirectory() as scratch:
        return json.loads(registry.store.download(uri, Path(scratch)).read_bytes())


def _what_matters(environment: dict[str, Any]) -> dict[str, Any]:
    facts, names = dict(environment), [name for each in LIBRARIES.values() for name in each]
    packages = facts.pop("packages")
    return facts | {name: packages.get(name) for name in names}
