"""A task on another machine. It asks the study's machine for what it reads, and keeps nothing."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray

from lesionboard.data.case import Case, Scan
from lesionboard.data.ingest import ScanCache
from lesionboard.errors import LesionboardError
from lesionboard.members.running import run_task
from lesionboard.members.tasks import Workspace, replaced
from lesionboard.portable.blobs import Blobs
from lesionboard.versioning import training_code

SCRATCH = "lesionboard-task-"
Files = dict[str, bytes]


class Supplier:
    """An actor on the study's machine."""

    def __init__(self, work: Workspace, study: Path) -> None:
        os.chdir(study)  # the paths of cases and results start there
        self.work = work

    def blob(self, name: str) -> bytes:
        return self.work.blobs.get(name)

    def scan(self, case: Case) -> Scan:
        return self.work.scans.load(case)

    def result(self, folder: Path) -> Files:
        return _files(folder.iterdir())


@dataclass(frozen=True)
class _SuppliedBlobs(Blobs):
    supplier: Any

    def get(self, name: str) -> bytes:
        own = (self.folder / name).exists()
        return super().get(name) if own else ray.get(self.supplier.blob.remote(name))


@dataclass(frozen=True)
class _SuppliedScans(ScanCache):
    supplier: Any

    def load(self, case: Case) -> Scan:
        return ray.get(self.supplier.scan.remote(case))


@dataclass(frozen=True)
class _SuppliedWorkspace(Workspace):
    supplier: Any = None

    @property
    def blobs(self) -> Blobs:
        return _SuppliedBlobs(self.trained / "blobs", self.supplier)

    @property
    def scans(self) -> ScanCache:
        return _SuppliedScans(self.cache, self.supplier)


def run_remotely(
    function: Callable[..., None], arguments: Sequence[Any], supplier: Any, code: str
) -> tuple[Files, Files]:
    """Returns the task's files, and the blobs that it made."""
    if training_code() != code:
        raise LesionboardError(
            "A Ray node has another version of Lesionboard: install the same one on every node"
        )
    _sweep_scratch()
    with tempfile.TemporaryDirectory(prefix=f"{SCRATCH}{os.getpid()}-") as scratch:
        root = Path(scratch)

        def fetched(folder: Path) -> Path:
            if not (copy := root / folder.name).exists():
                write_files(copy, ray.get(supplier.result.remote(folder)))
            return copy

        work = _SuppliedWorkspace(root, root, supplier=supplier)
        run_task(function, work, root / "out", replaced(list(arguments), Path, fetched))
        return _files((root / "out").iterdir()), _files(work.blobs.folder.glob("*"))


def _sweep_scratch() -> None:
    """A killed worker leaves views of patients' images behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH}*"):
        if not psutil.pid_exists(int(folder.name.removeprefix(SCRATCH).partition("-")[0])):
            shutil.rmtree(folder, ignore_errors=True)


def _files(paths: Iterable[Path]) -> Files:
    return {path.name: path.read_bytes() for path in paths}


def write_files(folder: Path, files: Files) -> None:
    folder.mkdir()
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)
