"""Finding the file that a cell of a sheet names."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from lesionboard.errors import DataError

# In a study's copy, files from outside the sheet's folder go here.
LINKED = "_linked"


def visible_files(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        # A study inside the data folder holds copies of the same files.
        if real in seen or ("dvc.yaml" in files and Path(folder) != root):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (
            Path(folder, name) for name in sorted(files) if not name.startswith((".", "~$"))
        )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class Locator:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, Path] = {}

    def find(self, cell: str) -> str:
        """Try the path as written; then a file under the root whose path ends the same way."""
        written = PurePosixPath(cell.replace("\\", "/"))
        place = str(written)
        if written.is_absolute() or ".." in written.parts or ":" in place[:2]:
            digest = hashlib.sha256(str(written.parent).encode()).hexdigest()[:12]
            place = f"{LINKED}/{digest}/{written.name}"
        for path in (self.root / place, self.root / written):
            if written.parts and os.path.exists(path):
                break
        else:
            path = self._search(written, foreign=place != str(written))
            place = path.relative_to(self.root).as_posix()
        if path.is_dir():
            self.files |= {f"{place}/{f.name}": f for f in path.iterdir() if f.is_file()}
        else:
            self.files[place] = path
        return str(path)

    def _search(self, written: PurePosixPath, foreign: bool) -> Path:
        folders = [_folded(part) for part in written.parts[:-1]]
        matches: dict[int, list[Path]] = {}
        for path in self._by_name.get(_folded(written.name), []):
            own = [_folded(part) for part in path.relative_to(self.root).parts[:-1]]
            shared = min(len(own), len(folders))
            # A namesake in another folder, such as the image's mask, is not the missing file.
            if own[len(own) - shared :] == folders[len(folders) - shared :] and (
                foreign or shared == len(folders)
            ):
                matches.setdefault(shared, []).append(path)
        if not matches:
            raise DataError(f"{written} does not exist: correct the path or remove the row")
        best, *others = matches[max(matches)]
        if others:
            raise DataError(f"{written} could be {best} or {others[0]}: write its whole path")
        return best

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for path in visible_files(self.root):
            for name in {_folded(path.name), _folded(path.stem)}:
                by_name.setdefault(name, []).append(path)
        return by_name
