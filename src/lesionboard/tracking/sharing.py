"""One copy on the disk of each file that several versions hold."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lesionboard.files import atomic


def link_equal_files(folder: Path, others: Sequence[Path]) -> None:
    """Replace each file by a hard link to an equal one at the same place in another folder.

    Every folder stays whole by itself. A file system without hard links keeps its copies.
    """
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        twins = (other / file.relative_to(folder) for other in others)
        equal = (twin for twin in twins if twin.is_file() and filecmp.cmp(twin, file, False))
        if twin := next(equal, None):
            with suppress(OSError), atomic(file) as scratch:
                os.link(twin, scratch)
