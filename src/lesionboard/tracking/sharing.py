"""One copy on the disk of each file that several versions hold, and none for a deleted version."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from lesionboard.files import link_if_equal
from lesionboard.tracking.location import ARTIFACTS, DATABASE, REGISTER_LOCK, server_uri
from lesionboard.tracking.store import Store, clear_errors, every_page


def link_equal_files(folder: Path, others: Sequence[Path]) -> None:
    """Link each file to an equal one at the same place in another folder, which stays whole."""
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        for other in others:
            if link_if_equal(file, other / file.relative_to(folder)):
                break


def tidy_models(study: Path) -> None:
    """Of the study's own store. A server's files are its keeper's to remove."""
    if server_uri(study) or not (study / DATABASE).exists():
        return
    with clear_errors(), FileLock(study / REGISTER_LOCK):
        store = Store(study)
        versions = every_page(store.client.search_model_versions)
        in_use = {part for each in versions for part in (each.run_id, *each.source.split("/"))}
        kept: list[Path] = []
        for model in sorted((study / ARTIFACTS).glob("*/*/artifacts/model")):
            # A run that this database does not know may belong to one that was lost.
            if (run := model.parents[1].name) not in in_use and store.has_run(run):
                shutil.rmtree(model)
            else:
                link_equal_files(model, kept)
                kept.append(model)
