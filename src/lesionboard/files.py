"""Writing so that no reader ever sees half of a file or folder."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def atomic(target: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `target`, a file or folder, if the block succeeds.

    With `durable`, it is also synced to disk, which is slower but survives a power cut.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    holder = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=target.parent))
    try:
        yield holder / target.name
        if durable:
            flush_tree(holder / target.name)
        (holder / target.name).replace(target)
        if durable:
            flush(target.parent)
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def flush(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as on some network file systems
            raise
    finally:
        os.close(descriptor)


def flush_tree(root: Path) -> None:
    for path in (*root.rglob("*"), root):
        flush(path)


def sweep_partial(*folders: Path, deep: bool = True) -> None:
    """Remove what killed writers left in these folders."""
    pattern = f"{'**/' * deep}{PARTIAL}*"
    for leftover in [path for folder in folders for path in folder.glob(pattern)]:
        shutil.rmtree(leftover, ignore_errors=True)
