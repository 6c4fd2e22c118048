"""Running a graph of tasks in worker processes.

Small networks train faster one to a core than spread over cores, and a fixed number of threads
a task keeps results the same however the tasks are scheduled.
"""

import json
import multiprocessing
import os
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lesionboard.errors import LesionboardError
from lesionboard.members.tasks import Task, Workspace, with_needs
from lesionboard.runtime import Progress, atomic, cores, follow_parent

MAX_WORKERS = 6
BYTES_PER_WORKER = 3 * 2**30

_updates: Any = None
_running: ContextVar[str] = ContextVar("running")


def default_workers() -> int:
    import psutil

    if shutil.which("nvidia-smi"):
        return min(cores(), 2)  # they share one card's memory
    return max(1, min(cores(), MAX_WORKERS, psutil.virtual_memory().total // BYTES_PER_WORKER))


def worker_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "0"))


def report_progress(fraction: float) -> None:
    """Called from a task: this much more of it is done."""
    if _updates is not None:
        _updates.put((_running.get(), fraction))


def _start_worker(updates: Any) -> None:
    global _updates
    _updates = updates
    follow_parent()


def _run(function: Callable[..., None], work: Workspace, folder: Path, arguments: Any) -> None:
    _running.set(folder.name)
    started = time.time()
    with atomic(folder) as scratch:
        scratch.mkdir()
        function(work, scratch, *arguments)
        (scratch / "seconds.json").write_text(json.dumps(round(time.time() - started, 3)))


def seconds_taken(task: Task) -> float:
    path = task.folder / "seconds.json"
    return json.loads(path.read_bytes()) if path.exists() else 0.0


def run_tasks(
    goals: list[Task], work: Workspace, workers: int, progress: Progress, first: Sequence[Task] = ()
) -> None:
    """Run what the goals still lack. Nothing else starts until the `first` tasks are done."""
    waiting = with_needs(goals, skip_done=True)
    if not waiting:
        return
    threads = str(max(1, cores() // workers))
    # Workers read these as they start. glibc would hand every large tensor back to the kernel.
    os.environ.update(
        dict.fromkeys(
            ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), threads
        ),
        MALLOC_MMAP_THRESHOLD_=str(2**25),
        MALLOC_TRIM_THRESHOLD_=str(2**29),
    )
    context = multiprocessing.get_context("spawn")
    updates = context.SimpleQueue()
    with ProcessPoolExecutor(workers, context, _start_worker, (updates,)) as pool:
        try:
            _drive(
                pool,
                workers,
                _longest_first(waiting),
                {task.key for task in first},
                work,
                updates,
                progress,
            )
        except BaseException as error:
            for process in multiprocessing.active_children():
                process.kill()
            if isinstance(error, BrokenProcessPool):
                raise LesionboardError(
                    "A training process died, most likely out of memory: set workers=1 and run again"
                ) from error
            raise


def _longest_first(tasks: list[Task]) -> list[Task]:
    """By the longest chain of work that waits on each, so that cores finish together."""
    after = dict.fromkeys((task.key for task in tasks), 0.0)
    for task in reversed(tasks):
        after[task.key] += task.seconds
        for need in task.needs:
            after[need.key] = max(after.get(need.key, 0), after[task.key])
    return sorted(tasks, key=lambda task: -after[task.key])


def _drive(
    pool: ProcessPoolExecutor,
    workers: int,
    waiting: list[Task],
    first: set[str],
    work: Workspace,
    updates: Any,
    progress: Progress,
) -> None:
    seconds = {task.key: task.seconds for task in waiting}
    share_done = dict.fromkeys(seconds, 0.0)
    unfinished = set(seconds)
    running: dict[Future[None], Task] = {}
    while unfinished:
        allowed = [t for t in waiting if t.key in first or not first & unfinished]
        ready = (t for t in allowed if not any(need.key in unfinished for need in t.needs))
        while len(running) < workers and (task := next(ready, None)):
            waiting.remove(task)
            running[pool.submit(_run, task.function, work, task.folder, task.arguments)] = task
        finished, _ = wait(running, 0.5, FIRST_COMPLETED)
        while not updates.empty():
            key, fraction = updates.get()
            share_done[key] = min(1, share_done[key] + fraction)
        for future in finished:
            future.result()
            key = running.pop(future).key
            unfinished.remove(key)
            share_done[key] = 1
        progress(sum(seconds[key] * share_done[key] for key in seconds), sum(seconds.values()))
