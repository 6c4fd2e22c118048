"""Hashes of code, so that no result outlives the code that made it."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

OUTSIDE_CLASS = re.compile(r"\b([A-Za-z_][\w.]*):[A-Za-z_]")


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def code_hash(*packages: str) -> str:
    """Stands for the installed code, whose folder DVC would record by its absolute path."""
    folders = [Path(__file__).parent / package for package in packages or (".",)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*"))]
    return _digest(path for path in paths if path.suffix in (".py", ".html"))


@cache
def training_code() -> str:
    """Stands for all of Lesionboard that a trained member depends on."""
    return code_hash("data", "portable", "networks", "features", "explain", "members")


@cache
def outside_code(module: str) -> str:
    """Stands for the file of a member kind or combiner from another package; else it is empty."""
    if module.partition(".")[0] != "lesionboard":
        with suppress(ImportError, OSError, ValueError):
            if (spec := find_spec(module)) and spec.origin:
                return _digest([Path(spec.origin)])
    return ""


def study_code(params: str) -> str:
    """Stands for all the code that a study with this params.yaml runs."""
    return code_hash() + "".join(map(outside_code, sorted(set(OUTSIDE_CLASS.findall(params)))))
