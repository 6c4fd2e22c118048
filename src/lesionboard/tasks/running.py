"""What a task can know and say while it runs, in whichever process that is."""

import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lesionboard.files import atomic
from lesionboard.tasks.store import TaskStore
from lesionboard.tasks.task import Task

Update = float | dict[str, Any]  # how much more of a task is done, or an event for its watcher

_listener: ContextVar[Callable[[Update], None] | None] = ContextVar("listener", default=None)


def worker_environment(threads: int) -> dict[str, str]:
    """A worker's environment variables. They stop glibc returning each large tensor to the kernel."""
    names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
    allocator = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
    return dict.fromkeys(names, str(threads)) | allocator


def worker_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "0"))


def report_progress(fraction: float) -> None:
    """Report that this much more of the task is done."""
    if listener := _listener.get():
        listener(fraction)


def report_event(**event: Any) -> None:
    """Tell whoever watches the task, on the study's machine."""
    if listener := _listener.get():
        listener(event)


def run_task(
    function: Callable[..., None],
    work: TaskStore,
    folder: Path,
    arguments: Sequence[Any],
    listener: Callable[[Update], None] | None = None,
) -> None:
    _listener.set(listener)
    started = time.time()
    with atomic(folder) as scratch:
        scratch.mkdir()
        function(work, scratch, *arguments)
        (scratch / "seconds.json").write_text(json.dumps(round(time.time() - started, 3)))
    shutil.rmtree(work.unfinished(folder), ignore_errors=True)


def seconds_taken(task: Task) -> float:
    path = task.folder / "seconds.json"
    return json.loads(path.read_bytes()) if path.exists() else 0.0
