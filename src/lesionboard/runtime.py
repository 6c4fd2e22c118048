"""Working in threads and processes."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from lesionboard.container import cpu_limit

Progress = Callable[[float, float], None]  # work done, work in all


def quietly(done: float, total: float) -> None:
    """A progress callback that does nothing."""


def cores() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(visible or 1, cpu_limit()))


def evenly_spaced[S: Any](items: S, most: int) -> S:
    """Up to `most` of the items, evenly spaced."""
    return items[:: max(1, math.ceil(len(items) / most))]


def counted[T](results: Iterable[T], total: int, progress: Progress) -> Iterator[T]:
    for done, result in enumerate(results, 1):
        progress(done, total)
        yield result


def in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int | None = None
) -> Iterator[R]:
    """`map` on every core, in order, holding only a few results at a time."""
    workers = workers or cores()
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_forks[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` in forked processes. Use it only in a fresh process: a thread pool can hang after a fork."""
    if sys.platform != "linux":
        yield from in_threads(function, items)
        return
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), follow_parent) as pool:
        yield from pool.map(function, items)


def follow_parent() -> None:
    """In a worker process: leave Ctrl-C to the parent, and end when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_after_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()


def end_with_parent() -> None:
    """In a stage: if DVC is killed, stop, rather than write beside the next run."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection during heavy imports, where it takes a third of the time.

    Use it only in Lesionboard's own processes.
    """
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        # Frozen objects are never collected, so freeze only if something was imported.
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(values)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
