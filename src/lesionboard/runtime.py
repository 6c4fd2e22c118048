"""Facts about the machine, and small helpers for working in parallel and writing safely."""

import hashlib
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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
