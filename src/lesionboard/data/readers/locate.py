"""Finding the file that a cell of a sheet names."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from lesionboard.data.detached import with_data_files
from lesionboard.data.readers.file_names import filed_as_mask, is_image, owner, without_suffix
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

    def find(self, cell: str, mask_of: str | None = None) -> str:
        """Try the path as written; then a file under the root whose path ends the same way.

        `mask_of` is the image's path, when the cell names its mask.
        """
        written = PurePosixPath(cell.replace("\\", "/"))
        place = str(written)
        if written.is_absolute() or ".." in written.parts or ":" in place[:2]:
            digest = hashlib.sha256(str(written.parent).encode()).hexdigest()[:12]
            place = f"{LINKED}/{digest}/{written.name}"
        for path in (self.root / place, self.root / written):
            if written.parts and os.path.exists(path):
                break
        else:
            path = self._search(written, place != str(written), mask_of)
            place = path.relative_to(self.root).as_posix()
        if path.is_dir():
            self.files |= {f"{place}/{f.name}": f for f in path.iterdir() if f.is_file()}
        else:
            self.files |= with_data_files(place, path)
        return str(path)

    def paired_masks(self, cell: str, image: str) -> list[str]:
        """Where a sheet gives a bare name, the files of that name in a folder of masks."""
        if len(PurePosixPath(cell.replace("\\", "/")).parts) > 1 or Path(image) == self.root / cell:
            return []
        return self._filed_masks.get(owner(Path(image).relative_to(self.root))[0], [])

    def _search(self, written: PurePosixPath, foreign: bool, mask_of: str | None) -> Path:
        folders = [_folded(part) for part in written.parts[:-1]]
        matches: dict[int, list[Path]] = {}
        for path in self._by_name.get(_folded(written.name), []):
            taken_for_image = not (mask_of or folders) and self._is_mask(path)
            if taken_for_image or str(path) == mask_of:
                continue
            own = [_folded(part) for part in path.relative_to(self.root).parts[:-1]]
            shared = min(len(own), len(folders))
            # A namesake in another folder, such as the image's mask, is not the missing file.
            if own[len(own) - shared :] == folders[len(folders) - shared :] and (
                foreign or shared == len(folders)
            ):
                matches.setdefault(shared, []).append(path)
        if not matches:
            raise DataError(f"{written} does not exist: correct the path or remove the row")
        found = matches[max(matches)]
        if mask_of:
            found = [path for path in found if self._is_mask(path)] or found
        if len(found) > 1:  # a name with no suffix also fits notes and data files
            found = list(filter(is_image, found)) or found
        best, *others = found
        if others:
            raise DataError(f"{written} could be {best} or {others[0]}: write its whole path")
        return best

    def _is_mask(self, path: Path) -> bool:
        return filed_as_mask(path.relative_to(self.root))

    @cached_property
    def _visible(self) -> list[Path]:
        return list(visible_files(self.root))

    @cached_property
    def _filed_masks(self) -> dict[tuple[str, ...], list[str]]:
        masks: dict[tuple[str, ...], list[str]] = {}
        for path in filter(self._is_mask, self._visible):
            if is_image(path) or path.suffix.lower() == ".json":
                relative = path.relative_to(self.root)
                masks.setdefault(owner(relative)[0], []).append(relative.as_posix())
        return masks

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for path in self._visible:
            for name in set(map(_folded, (path.name, path.stem, without_suffix(path.name)))):
                by_name.setdefault(name, []).append(path)
        return by_name
