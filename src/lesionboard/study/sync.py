"""Keeping a study's copy of each data set in step with its source, which is only ever read."""

import filecmp
import json
import shutil
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lesionboard.data.listing import Listing
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.readers.locate import visible_files
from lesionboard.errors import DataError
from lesionboard.files import atomic, sweep_partial
from lesionboard.study.params import Data
from lesionboard.study.sync_checks import check_removals, check_replacements, is_sheet, unread


def copy_of(study: Path, name: str, source: str) -> Path:
    """The study's copy, as DATA."""
    folder = study / "data" / name
    sheet = folder / Path(source).name
    return sheet if sheet.is_file() else folder


def sync(study: Path, data: Data, accept_removals: bool = False) -> list[str]:
    """Returns a line for each thing that changed or differs. If a check fails, nothing changes."""
    lines, updates = [], []
    for name, source in (data.train | data.external).items():
        path, copy = study / Path(source).expanduser(), study / "data" / name
        if not _is_reachable(path):
            if not copy.exists():
                raise DataError(
                    f"Neither {source} nor data/{name} holds data: correct the path, or use dvc pull"
                )
            lines.append(f"{name}: its source cannot be reached, so the study's copy is used.")
        elif not path.resolve().is_relative_to(copy.resolve()):
            updates.append(_Update(study, name, path, data))
    for update in updates:
        update.check(accept_removals)
    for update in updates:
        update.apply()
        lines += update.lines()
    return lines


def _is_reachable(source: Path) -> bool:
    """Whether the source is available. An empty folder is taken for an unmounted disk."""
    return any(visible_files(source)) if source.is_dir() else source.exists()


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class _Update:
    """The changes that one copy needs. Files are keyed by their path within the copy.

    Only files that changed at the source are copied, so a local edit or an older checkout is kept
    until then. With no record of an earlier sync, as in a clone, the source wins.
    """

    def __init__(self, study: Path, name: str, source: Path, data: Data) -> None:
        self.name, self.data, self.copy = name, data, study / "data" / name
        self.copied_data = copy_of(study, name, str(source))
        self.record = study / ".cache" / f"synced-{name}.json"
        # For each file, the source's stamp and, if the two were equal, the copy's.
        self.before: dict[str, list[int]] = {}
        with suppress(FileNotFoundError, ValueError):
            self.before = json.loads(self.record.read_bytes())
        self.offered = self._read(source)
        self.stamps = {place: _stamp(path) for place, path in self.offered.files.items()}
        self._compare()

    def _read(self, source: Path) -> Listing:
        return read_data(source, self.data.reading_for(self.name))

    @cached_property
    def held(self) -> Listing:
        """The copy's cases, as they are before the update."""
        try:
            return self._read(self.copied_data)
        except DataError:
            return Listing()

    def _compare(self) -> None:
        present = {
            path.relative_to(self.copy).as_posix()
            for path in self.copy.rglob("*")
            if not path.is_dir()
        }
        missing = {place for place in self.stamps if not (self.copy / place).exists()}
        unequal = {place for place in self.stamps.keys() - missing if not self._is_equal(place)}
        extra = {p for p in present - self.stamps.keys() if "/." not in f"/{p}"}
        new = {p for p, stamp in self.stamps.items() if self.before.get(p, [])[:2] != stamp}
        self.changed = unequal & new
        # A source with missing files may be a disk that is half mounted.
        self.spared = extra if unread(self.offered) else set()
        extra = extra - self.spared
        gone = extra & self.before.keys() if self.before else extra
        source_changed = bool(self.changed or missing & new or gone)
        self.added = missing if missing and (source_changed or self._is_broken()) else set()
        # An image that the source has in another class must not end in both.
        arriving = {Path(place).name for place in self.added}
        self.removed = gone | {place for place in extra if Path(place).name in arriving}
        if any(map(is_sheet, unequal - new)):  # the copy's own sheet may still name them
            self.removed = set()
        self.differing = (missing | unequal | extra) - self.added - self.changed - self.removed

    def _is_equal(self, place: str) -> bool:
        target = self.copy / place
        if self.before.get(place) == self.stamps[place] + _stamp(target):
            return True
        filecmp.clear_cache()
        return filecmp.cmp(self.offered.files[place], target, shallow=False)

    def _is_broken(self) -> bool:
        return not self.held.entries or bool(unread(self.held))

    def check(self, accept_removals: bool) -> None:
        if self.changed:
            pairs = {self.offered.files[place]: self.copy / place for place in sorted(self.changed)}
            check_replacements(self.name, pairs, self.offered, self.held)
        if not accept_removals and (self.removed or any(map(is_sheet, self.changed))):
            removed = [self.copy / place for place in self.removed]
            check_removals(self.name, removed, self.offered, self.held)

    def apply(self) -> None:
        # The sheet goes last, so that it never names a file that is yet to come.
        for place in sorted(self.added | self.changed, key=is_sheet):
            with atomic(self.copy / place) as scratch:
                shutil.copyfile(self.offered.files[place], scratch)
        for place in self.removed:
            (self.copy / place).unlink()
        after = {place: self.before.get(place, []) for place in self.spared}
        for place, stamp in self.stamps.items():
            after[place] = stamp if place in self.differing else stamp + _stamp(self.copy / place)
        if after != self.before:
            sweep_partial(self.copy)
            with atomic(self.record) as scratch:
                scratch.write_text(json.dumps(after))

    def lines(self) -> list[str]:
        counts = +Counter(
            added=len(self.added), changed=len(self.changed), removed=len(self.removed)
        )
        lines = [", ".join(f"{n} file(s) {how}" for how, n in counts.items())] if counts else []
        if self.spared:
            lines.append(f"{len(self.spared)} file(s) that the source lacks are kept")
        if self.differing:
            lines.append(
                f"{len(self.differing)} file(s) differ from the source after an edit or a checkout, "
                f"such as {min(self.differing)}. The study's copy is used; to take the source's, "
                f"delete data/{self.name} and run again"
            )
        return [f"{self.name}: {line}." for line in lines]
