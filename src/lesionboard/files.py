"""Writing so that no reader ever sees half of a file or folder."""

import errno
import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def link_if_equal(file: Path, twin: Path) -> bool:
    """Replace `file` by a hard link to `twin`. A file system without those keeps both copies."""
    if twin.is_file() and twin.samefile(file):
        return True
    if equal := twin.is_file() and filecmp.cmp(twin, file, shallow=False):
        with suppress(OSError), atomic(file) as scratch:
            os.link(twin, scratch)
    return equal


def bytes_used(folder: Path) -> int:
    """Hard links to one file count once."""
    statuses = (path.lstat() for path in folder.rglob("*") if not path.is_dir())
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def sweep_partial(*folders: Path, deep: bool = True) -> None:
    """Remove what killed writers left in these folders."""
    pattern = f"{'**/' * deep}{PARTIAL}*"
    for leftover in [path for folder in folders for path in folder.glob(pattern)]:
        shutil.rmtree(leftover, ignore_errors=True)
