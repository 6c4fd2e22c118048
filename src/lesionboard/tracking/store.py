"""Where runs and versions are kept: SQLite in a folder, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from sqlalchemy import URL, make_url
from sqlalchemy.exc import SQLAlchemyError

from lesionboard.errors import ModelError
from lesionboard.files import atomic, flush, flush_tree
from lesionboard.runtime import environment
from lesionboard.tracking.location import ARTIFACTS, DATABASE, DESCRIPTION_TAG, server_uri
from lesionboard.tracking.relocation import relocate

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.ERROR)
# By default, an unreachable server is retried for over four minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

EXPERIMENT = (
    "A Lesionboard study. Each top run is one pipeline: compare them on `oof_*`. Under it are its "
    "members, candidate ensembles, pruning curves and searches, which the tag `kind` tells apart."
)


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        cause = " ".join(str(error).split())[:200]
        if getattr(error, "error_code", None) == "INVALID_PARAMETER_VALUE":
            raise ModelError(f"MLflow refuses a name or value ({cause}): change it") from error
        raise ModelError(
            f"MLflow failed ({cause}): check the disk's free space, and any server in MLFLOW_TRACKING_URI"
        ) from error


def every_page(search: Callable[..., Any]) -> list[Any]:
    found = list(page := search())
    while page.token:
        found += (page := search(page_token=page.token))
    return found


def _sqlite_uri(database: Path) -> str:
    """SQLAlchemy escapes the path itself, since its versions differ in what they unescape."""
    uri = URL.create("sqlite", database=str(database)).render_as_string()
    if make_url(uri).database != str(database):
        raise ModelError(
            f"SQLAlchemy misreads the path {database}: upgrade it, or take the ? out of the path"
        )
    return uri


def _create_database(database: Path, artifacts: str) -> None:
    """A client would write the working folder into SQL unescaped, and fail on an apostrophe."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(_sqlite_uri(database), artifacts)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.is_local = server_uri(self.folder) is None
        self.uri = server_uri(self.folder) or _sqlite_uri(self.folder / DATABASE)
        self.artifacts = (self.folder / ARTIFACTS).as_uri()
        if not self.is_local:
            self.client = MlflowClient(self.uri, self.uri)
            return
        # Processes that create one database together crash in its migrations.
        with FileLock(self.folder / f"{DATABASE}.lock"):
            if not (self.folder / DATABASE).exists():
                # Migrations that are cut short leave a database that MLflow can never open.
                unpooled = environment(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="NullPool")
                with atomic(self.folder / DATABASE, durable=True) as scratch, unpooled:
                    _create_database(scratch, self.artifacts)
            self.client = MlflowClient(self.uri, self.uri)
            relocate(self.folder / DATABASE, self.artifacts)

    def experiment(self, name: str) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            location = f"{self.artifacts}/lesionboard" if self.is_local else None
            return self.client.create_experiment(
                name,
                location,
                {"mlflow.experimentKind": "custom_model_development", DESCRIPTION_TAG: EXPERIMENT},
            )
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        if DESCRIPTION_TAG not in experiment.tags:
            self.client.set_experiment_tag(experiment.experiment_id, DESCRIPTION_TAG, EXPERIMENT)
        return experiment.experiment_id

    def has_run(self, run: str) -> bool:
        try:
            return self.client.get_run(run) is not None
        except MlflowException:
            return False

    def local_path(self, uri: str) -> Path | None:
        """Where an artifact lies, if it is on this machine's disk."""
        return Path(local_file_uri_to_path(uri)) if uri.startswith(("file:", "/")) else None

    def flush(self, uri: str) -> None:
        """Wait until local artifacts, and the folders that lead to them, are on the disk."""
        if (path := self.local_path(uri)) and path.exists():
            flush_tree(path)
            for folder in path.parents:
                if folder.is_relative_to(self.folder):
                    flush(folder)

    def download(self, uri: str, scratch: Path) -> Path:
        """A local artifact is used where it lies."""
        into = None if self.local_path(uri) else str(scratch)
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=into, tracking_uri=self.uri))
