"""Which store a folder uses, and the names in it. Imports no MLflow."""

import os
from pathlib import Path
from urllib.parse import unquote

DATABASE = "mlflow.db"
REGISTER_LOCK = f"{DATABASE}.register.lock"
ARTIFACTS = "mlruns"
DESCRIPTION_TAG = "mlflow.note.content"
RUNS_VIEW = "workflowType=machine_learning"  # without it, the UI opens on its tracing pages
COMMIT_TAG = "mlflow.source.git.commit"
TRAINED_TAG = "lesionboard.trained"  # the fingerprint of the member that a run trained


def study_home(root: Path) -> Path:
    """Where the store is. Under `dvc exp run --temp`, stages run in a throw-away copy."""
    real = Path(os.environ.get("DVC_ROOT") or root).resolve()
    return real if root.resolve().is_relative_to(real / ".dvc") else root


def server_uri(folder: Path) -> str | None:
    """MLFLOW_TRACKING_URI, unless it is unset or names the folder's own database."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if not uri:
        return None
    path, own = uri.removeprefix("sqlite:///"), (folder / DATABASE).resolve()
    return None if own in (Path(path).resolve(), Path(unquote(path)).resolve()) else uri
