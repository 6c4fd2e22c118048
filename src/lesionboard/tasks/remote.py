"""A task on another machine. It asks the study's machine for what it reads, and keeps nothing."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import ray

from lesionboard.errors import LesionboardError
from lesionboard.tasks.running import Update, run_task
from lesionboard.tasks.store import TaskStore
from lesionboard.tasks.task import replaced
from lesionboard.versioning import training_code

SCRATCH = "lesionboard-task-"
Files = dict[str, bytes]


class Supplier:
    """A Ray actor on the study's machine, which serves remote tasks their inputs."""

    def __init__(self, work: TaskStore, study: Path) -> None:
        os.chdir(study)  # the paths of cases and results start there
        self.work = work
        self._events: deque[tuple[str, Update]] = deque()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.work, *arguments)

    def post(self, key: str, event: Update) -> None:
        self._events.append((key, event))

    def take_events(self) -> list[tuple[str, Update]]:
        return [self._events.popleft() for _ in range(len(self._events))]


def _result(_: TaskStore, folder: Path) -> Files:
    return _files(folder.iterdir())


def run_remotely(
    key: str,
    function: Callable[..., None],
    arguments: Sequence[Any],
    work: TaskStore,
    supplier: Any,
    code: str,
) -> tuple[Files, Files]:
    """Returns the task's files, and the blobs that it made."""
    if training_code() != code:
        raise LesionboardError(
            "A Ray node has another version of Lesionboard: install the same one on every node"
        )
    _sweep_scratch()
    with tempfile.TemporaryDirectory(prefix=f"{SCRATCH}{os.getpid()}-") as scratch:
        root = Path(scratch)

        def call_home(*call: Any) -> Any:
            return ray.get(supplier.call.remote(*call))

        def fetched(folder: Path) -> Path:
            if not (copy := root / folder.name).exists():
                write_files(copy, call_home(_result, folder))
            return copy

        def listener(update: Update) -> None:
            if isinstance(update, dict):  # progress comes too often to send
                supplier.post.remote(key, update)

        work = replace(work, trained=root, cache=root, call_home=call_home)
        run_task(function, work, root / "out", replaced(list(arguments), Path, fetched), listener)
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
