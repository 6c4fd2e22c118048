"""Calibrated ensemble classifiers for ultrasound, mammography and MRI."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from lesionboard.errors import LesionboardError
from lesionboard.stored_imports import StoredImports
from lesionboard.version import __version__

sys.meta_path.append(StoredImports())

# Users hold patient data. These libraries read their switch on import; child processes inherit it.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DVC_NO_ANALYTICS="1",
    NO_ALBUMENTATIONS_UPDATE="1",
    ORT_DISABLE_TELEMETRY="1",
    OPENVINO_TELEMETRY_OPTOUT="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)

__all__ = [
    "LesionboardError",
    "__version__",
    "audit",
    "clean",
    "distil",
    "drift",
    "ensemble_predictions",
    "evaluate",
    "explain_cases",
    "export",
    "init",
    "load",
    "models",
    "predict",
    "preview",
    "promote",
    "recalibrate",
    "reproduce",
    "rollback",
    "run",
]

if TYPE_CHECKING:
    from lesionboard.api import (
        audit,
        clean,
        distil,
        drift,
        ensemble_predictions,
        evaluate,
        explain_cases,
        export,
        init,
        load,
        models,
        predict,
        preview,
        promote,
        recalibrate,
        reproduce,
        rollback,
        run,
    )


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command starts quickly."""
    if name in __all__:
        return getattr(importlib.import_module("lesionboard.api"), name)
    raise AttributeError(f"module 'lesionboard' has no attribute {name!r}")
