"""MLflow's UI on a folder's store."""

import os
import sys
from pathlib import Path

from filelock import FileLock

from lesionboard.errors import ParamsError
from lesionboard.tracking.delivery import deliver_stopped
from lesionboard.tracking.location import DATABASE, REGISTER_LOCK, RUNS_VIEW, server_uri
from lesionboard.tracking.store import Store, clear_errors


def serve_ui(folder: Path, experiment: str | None, port: int) -> None:
    """Becomes the server. With no `experiment`, the link opens the folder's newest."""
    if uri := server_uri(folder):
        raise ParamsError(f"Runs go to {uri}, as MLFLOW_TRACKING_URI says: open that, or unset it")
    if not (experiment or (folder / DATABASE).exists()):
        raise ParamsError(f"{folder} is not a study, and has no runs: use lesionboard init")
    with clear_errors(), FileLock(folder / REGISTER_LOCK):
        deliver_stopped(store := Store(folder))
        newest = store.client.search_experiments(order_by=["experiment_id DESC"])[0]
        number = store.experiment(experiment or newest.name)
    page = f"#/experiments/{number}/runs?{RUNS_VIEW}"
    print(f"The runs: http://127.0.0.1:{port}/{page}", flush=True)
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # 2 GB of idle helpers
    options = ["--backend-store-uri", store.uri, "--no-serve-artifacts", "--workers", "1"]
    os.execv(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options, "--port", str(port)]
    )
