"""A bundle as an MLflow model."""

import os
import re
import shutil
import tempfile
import warnings
from contextlib import chdir
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from lesionboard.inference.manifest import read_manifest
from lesionboard.tracking.sharing import link_equal_files
from lesionboard.tracking.store import Store

BUNDLE_IN_MODEL = "artifacts/bundle"
OPTIONAL_INPUTS = {
    **{"mask": "binary", "box": "string", "frame": "long", "spacing": "string"},
    **{"mask_label": "string", "phase": "long", "click": "string", "view": "string"},
}


def _signature(bundle: Path) -> ModelSignature:
    # MLflow would refuse whole numbers for a double, and ids that pandas has read as numbers.
    untyped = dict.fromkeys(["patient", "lesion", *read_manifest(bundle).variables], AnyType())
    optional: dict[str, Any] = OPTIONAL_INPUTS | {
        n: t for n, t in untyped.items() if n not in OPTIONAL_INPUTS
    }
    columns = [ColSpec(kind, name, required=False) for name, kind in optional.items()]
    return ModelSignature(Schema([ColSpec("binary", "image"), *columns]))


def _requirements() -> list[str]:
    """The base install's requirements. Lesionboard is copied as code, as its name on an index may be
    taken.
    """
    base = [line for line in metadata.requires("lesionboard") or [] if "extra ==" not in line]
    names = ["mlflow", *(re.split(r"[^\w.-]", line)[0] for line in base)]
    return [f"{name}=={metadata.version(name)}" for name in names]


def log_model(store: Store, run: str, bundle: Path) -> None:
    bundle, package = bundle.resolve(), Path(__file__).parents[1]
    # MLflow writes the paths that it is given into the model, so it is given relative ones.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings():
        shutil.copytree(package, "lesionboard", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(bundle, "bundle")
        warnings.filterwarnings(
            "ignore", ".*input example"
        )  # an example would be a patient's image
        mlflow.pyfunc.save_model(
            "model",
            python_model="lesionboard/tracking/model_script.py",
            artifacts={"bundle": "bundle"},
            code_paths=["lesionboard"],
            signature=_signature(bundle),
            pip_requirements=_requirements(),
        )
        _upload(store, run, Path("model"))


def _upload(store: Store, run: str, model: Path) -> None:
    artifacts = store.local_path(store.client.get_run(run).info.artifact_uri)
    if artifacts:
        # What an interrupted attempt left may be linked, and must not be written through.
        shutil.rmtree(artifacts / "model", ignore_errors=True)
    store.client.log_artifacts(run, str(model), "model")
    if artifacts:
        others = set(artifacts.parents[1].glob("*/artifacts/model")) - {artifacts / "model"}
        link_equal_files(artifacts / "model", sorted(others, key=os.path.getmtime, reverse=True))
