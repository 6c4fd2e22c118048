"""Keeping a study's copy of each data set in step with its source, which is only ever read."""

import filecmp
import json
import shutil
from collections import Counter
from pathlib import Path

from lesionboard.data.readers import read_data
from lesionboard.errors import DataError
from lesionboard.files import atomic, sweep_partial
from lesionboard.study.params import Data


def copy_of(study: Path, name: str, source: str) -> Path:
    """The study's copy, as DATA."""
    folder = study / "data" / name
    sheet = folder / Path(source).name
    return sheet if sheet.is_file() else folder


def sync(study: Path, data: Data) -> list[str]:
    """Returns a line for each set that changed or cannot be reached."""
    lines = []
    for name, source in (data.train | data.external).items():
        path, copy = study / Path(source).expanduser(), study / "data" / name
        if not path.exists():
            if not copy.exists():
                raise DataError(
                    f"Neither {source} nor data/{name} exists: correct the path, or use dvc pull"
                )
            lines.append(f"{name}: its source cannot be reached, so the study's copy is used.")
        elif not path.resolve().is_relative_to(copy.resolve()):
            changes = _sync_set(path, copy, study / ".cache" / f"synced-{name}.json", data)
            if changes:
                lines.append(
                    f"{name}: {', '.join(f'{n} file(s) {how}' for how, n in changes.items())}."
                )
    return lines


def _sync_set(source: Path, copy: Path, record: Path, data: Data) -> Counter[str]:
    """Only what changed at the source is copied, so an edit to the copy stands until then."""
    listing = read_data(source, data)
    before = json.loads(record.read_bytes()) if record.exists() else {}
    after, changes = {}, Counter[str]()
    for place, path in listing.files.items():
        status, target = path.stat(), copy / place
        after[place] = [status.st_size, status.st_mtime_ns]
        exists = target.exists()
        if exists and (
            before.get(place) == after[place] or filecmp.cmp(path, target, shallow=False)
        ):
            continue
        with atomic(target) as scratch:
            shutil.copyfile(path, scratch)
        changes["changed" if exists else "added"] += 1
    gone = {place: stamp for place, stamp in before.items() if place not in after}
    # A source with missing files may be a disk that is half mounted.
    if any(problem.fatal for problem in listing.problems):
        after |= gone
    else:
        for place in gone:
            (copy / place).unlink(missing_ok=True)
            changes["removed"] += 1
    if after != before:
        sweep_partial(copy)
        with atomic(record) as scratch:
            scratch.write_text(json.dumps(after))
    return changes
