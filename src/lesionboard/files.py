"""Writing so that no reader ever sees half of a file or folder."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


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


def sweep_partial(*folders: Path, deep: bool = True) -> None:
    """Remove what killed writers left in these folders."""
    pattern = f"{'**/' * deep}{PARTIAL}*"
    for leftover in [path for folder in folders for path in folder.glob(pattern)]:
        shutil.rmtree(leftover, ignore_errors=True)
