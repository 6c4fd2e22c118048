"""The Python API: each command as a function. Heavy libraries load only where they are needed."""

from lesionboard.api.data import audit, preview
from lesionboard.api.options import ReadingOptions
from lesionboard.api.predicting import drift, evaluate, explain_cases, load, predict
from lesionboard.api.registry import (
    clean,
    distil,
    export,
    models,
    promote,
    recalibrate,
    reproduce,
    rollback,
)
from lesionboard.api.studies import ensemble_predictions, init, run

__all__ = [
    "ReadingOptions",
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
