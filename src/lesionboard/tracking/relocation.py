"""Keeping a study's store usable after its folder moves. The only code that touches MLflow's tables.

MLflow stores artifact locations as absolute paths, and has no call that changes them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from lesionboard.tracking.location import ARTIFACTS

LOCATIONS = {
    "experiments": ("artifact_location",),
    "runs": ("artifact_uri",),
    "model_versions": ("source", "storage_location"),
    "logged_models": ("artifact_location",),
}


def relocate(path: Path, artifacts: str) -> None:
    """Point the local locations in the database at `path` into the folder with the URI `artifacts`."""
    with closing(sqlite3.connect(path, timeout=30)) as database, database:
        for table, columns in LOCATIONS.items():
            for column in columns:
                elsewhere = f"SELECT DISTINCT {column} FROM {table} WHERE instr({column}, ?) != 1"
                for (old,) in database.execute(elsewhere, (f"{artifacts}/",)).fetchall():
                    _, found, rest = old.rpartition(f"/{ARTIFACTS}/")
                    if found and old.startswith(("file:", "/")):
                        update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                        database.execute(update, (f"{artifacts}/{rest}", old))
