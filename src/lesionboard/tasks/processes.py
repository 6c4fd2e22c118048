"""The local executor: worker processes on this machine.

Small networks train faster one to a core than spread over cores, and a fixed number of threads
a task keeps results the same however the tasks are scheduled.
"""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionboard.container import memory_limit
from lesionboard.errors import LesionboardError
from lesionboard.runtime import cores, environment, follow_parent
from lesionboard.tasks.hardware import gpu_memory, has_gpu
from lesionboard.tasks.running import Update, run_task, worker_environment
from lesionboard.tasks.store import TaskStore
from lesionboard.tasks.task import Task

MAX_WORKERS = 6
BYTES_PER_WORKER = 3 * 2**30
GPU_BYTES_PER_WORKER = 12 * 2**30

_updates: Any = None


def default_workers() -> int:
    import psutil

    memory = min(psutil.virtual_memory().total, memory_limit())
    limits = [cores(), MAX_WORKERS, int(memory / BYTES_PER_WORKER)]
    if has_gpu():  # one worker leaves it idle for much of the time, and they share its memory
        limits.append(max(2, gpu_memory() // GPU_BYTES_PER_WORKER))
    return max(1, min(limits))


@dataclass
class Processes:
    work: TaskStore
    slots: int
    pool: ProcessPoolExecutor
    queue: Any

    def submit(self, task: Task) -> Future[None]:
        return self.pool.submit(_run, task.function, self.work, task.folder, task.arguments)

    def updates(self) -> Iterator[tuple[str, Update]]:
        while not self.queue.empty():
            yield self.queue.get()


@contextmanager
def processes(work: TaskStore, workers: int | None = None) -> Iterator[Processes]:
    """No worker starts until there is a task for it."""
    workers = workers or default_workers()
    context = multiprocessing.get_context("spawn")
    queue = context.SimpleQueue()
    pool = ProcessPoolExecutor(workers, context, _start_worker, (queue,))
    others = set(multiprocessing.active_children())
    try:
        with environment(**worker_environment(max(1, cores() // workers))):
            yield Processes(work, workers, pool, queue)
    except BrokenProcessPool as error:
        raise LesionboardError(
            "A training process died, most likely out of memory: set workers=1 and run again"
        ) from error
    finally:
        # Workers have nothing left to write, and a clean exit from torch takes a second.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown()


def _start_worker(queue: Any) -> None:
    global _updates
    _updates = queue
    follow_parent()


def _run(
    function: Callable[..., None], work: TaskStore, folder: Path, arguments: Sequence[Any]
) -> None:
    run_task(function, work, folder, arguments, lambda update: _updates.put((folder.name, update)))
