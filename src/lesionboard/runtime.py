"""Facts about the machine, and small helpers for working in parallel and writing safely."""

import hashlib
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

PARTIAL = ".partial-"
T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[float, float], None]  # work done, work in all


def quietly(done: float, total: float) -> None:
    """Progress that nobody watches."""


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on every core, in order, holding only a few results at a time."""
    workers = cores()
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_forks(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` past the GIL. Only for a fresh process: a library's thread pool can hang in a fork."""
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


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A scratch path that becomes `target`, file or folder, only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    holder = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=target.parent))
    try:
        yield holder / target.name
        (holder / target.name).replace(target)
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def sweep_partial(*folders: Path) -> None:
    """Remove what killed writers left one level down."""
    for leftover in [path for folder in folders for path in folder.glob(f"*/{PARTIAL}*")]:
        shutil.rmtree(leftover, ignore_errors=True)


def code_hash(*packages: str) -> str:
    """Stands for the installed code, whose folder DVC would record by its absolute path."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for package in packages or (".",):
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".html"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
