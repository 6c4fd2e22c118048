"""Hashes of code and library versions, so that a cached result is redone when either changes."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

OUTSIDE_CLASS = re.compile(r"\b([A-Za-z_][\w.]*):[A-Za-z_]")
# The code that a trained member depends on. Readers are not listed, since cases are keyed by
# content.
TRAINING = (
    *(
        "data/calipers.py",
        "data/case.py",
        "data/film.py",
        "data/groups.py",
        "data/reduction.py",
        "data/views.py",
        "features",
    ),
    *("data/regions/marks.py", "inference/finder.py"),
    *("inference/architecture.py", "inference/engine.py", "inference/sources", "inference/steps"),
    *("learners", "members", "runtime.py"),
)
# The libraries whose version can change what a package computes. Not all need be installed.
LIBRARIES = {
    "data": (
        *("numpy", "scipy", "pillow", "opencv-python-headless", "opencv-python", "nibabel"),
        *("pydicom", "pyjpegls", "pylibjpeg", "pylibjpeg-openjpeg"),
        *("pylibjpeg-libjpeg", "pylibjpeg-rle", "simpleitk", "imagecodecs"),
        "openpyxl",
    ),
    "learners": (
        "torch",
        "torchvision",
        "timm",
        "albumentations",
        "albucore",
        "onnx",
        "scikit-learn",
    ),
    "inference": ("openvino",),
    "features": ("pywavelets",),
    "ensemble": ("lightgbm", "optuna"),
}


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def library_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def code_hash(*packages: str) -> str:
    """A hash of these packages and modules (or all) and their libraries, independent of install path."""
    tops = dict.fromkeys(package.partition("/")[0] for package in packages or LIBRARIES)
    names = [name for top in tops for name in LIBRARIES.get(top, ())]
    text = repr([_source_hash(*packages), *map(library_version, names)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _source_hash(*packages: str) -> str:
    folders = [Path(__file__).parent / package for package in packages or (".",)]
    paths = [path for folder in folders for path in [folder, *sorted(folder.rglob("*"))]]
    return _digest(path for path in paths if path.suffix in (".py", ".html"))


@cache
def training_code() -> str:
    """A hash of Lesionboard's training code, which all nodes of a cluster must share."""
    return _source_hash(*TRAINING)


@cache
def outside_code(module: str) -> str:
    """A hash of the file of a member kind or combiner from another package; else empty."""
    if module.partition(".")[0] != "lesionboard":
        with suppress(ImportError, OSError, ValueError):
            if (spec := find_spec(module)) and spec.origin:
                return _digest([Path(spec.origin)])
    return ""


def study_code(params: str) -> str:
    """A hash of all the code that a study with this params.yaml runs."""
    return code_hash() + "".join(map(outside_code, sorted(set(OUTSIDE_CLASS.findall(params)))))
