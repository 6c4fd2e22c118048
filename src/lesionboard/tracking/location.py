"""Which store a folder uses. Imports no MLflow."""

import os
from pathlib import Path
from urllib.parse import unquote

DATABASE = "mlflow.db"
REGISTER_LOCK = f"{DATABASE}.register.lock"
ARTIFACTS = "mlruns"


def server_uri(folder: Path) -> str | None:
    """MLFLOW_TRACKING_URI, unless it is unset or names the folder's own database."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if (
        not uri
        or Path(unquote(uri.removeprefix("sqlite:///"))).resolve() == (folder / DATABASE).resolve()
    ):
        return None
    return uri
