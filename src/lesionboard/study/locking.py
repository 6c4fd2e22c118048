"""One command changes a study at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lesionboard.errors import LesionboardError


@contextmanager
def sole_use(study: Path) -> Iterator[None]:
    (study / ".cache").mkdir(exist_ok=True)
    try:
        held = FileLock(study / ".cache" / "run.lock", timeout=0).acquire()
    except Timeout as error:
        raise LesionboardError(f"Another run is using {study}: wait for it to finish") from error
    with held:
        yield
