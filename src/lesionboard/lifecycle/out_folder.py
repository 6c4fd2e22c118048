"""The folder that `lesionboard ensemble` fills. It replaces only what it wrote itself."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionboard.errors import ParamsError
from lesionboard.files import PARTIAL, atomic
from lesionboard.tracking.location import DATABASE

RECORD = ".lesionboard-ensemble.json"  # the hashes of the files that were written
# Each file, and how to recognise one from an earlier release, which kept no record.
MARKS = {
    "combined.csv": b"case,split,label,prediction,",
    "findings.json": b'{"classes":[',
    "metrics.json": b'"oof_',
    "report.html": b"<footer>Made by Lesionboard",
}
FOLDERS = {"tables": "*.csv", "figures": "*.svg"}


def check_out_folder(out: Path) -> None:
    own = _own_files(out)
    foreign = [p for p in (out, *(out / name for name in FOLDERS)) if p.exists() and not p.is_dir()]
    foreign += [path for path in _in_the_way(out) if path not in own]
    # Opening an MLflow store rewrites its paths, so someone else's is used only on request.
    is_ours = own or (out / RECORD).exists()
    if (out / DATABASE).exists() and not (is_ours or os.environ.get("MLFLOW_TRACKING_URI")):
        foreign.append(out / DATABASE)
    if foreign:
        raise ParamsError(
            f"{foreign[0]} is not as `lesionboard ensemble` wrote it, and could be overwritten: "
            "move it, or choose another folder"
        )


@contextmanager
def filling(out: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose files then replace the previous result's."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as holder:
        yield (scratch := Path(holder))
        check_out_folder(out)
        old = _own_files(out)
        new = {out / p.relative_to(scratch): p for p in scratch.rglob("*") if p.is_file()}
        # Record the old and the new files first, so that after a crash both are still known as
        # ours.
        with atomic(out / RECORD) as record:
            record.write_text(json.dumps(sorted(map(_digest, [*old, *new.values()]))))
        for target, path in new.items():
            target.parent.mkdir(exist_ok=True)
            path.replace(target)
        for stale in old - new.keys():
            stale.unlink()


def _in_the_way(out: Path) -> list[Path]:
    """The existing files that could be overwritten. Any table or figure counts, as their names vary."""
    named = [out / name for name in MARKS if os.path.lexists(out / name)]
    return named + [path for name, kind in FOLDERS.items() for path in (out / name).glob(kind)]


def _own_files(out: Path) -> set[Path]:
    files = [path for path in _in_the_way(out) if path.is_file()]
    with suppress(OSError, ValueError):
        written = json.loads((out / RECORD).read_bytes())
        return {path for path in files if _digest(path) in written}
    marked = {path for path in files if MARKS.get(path.name, b"") in path.read_bytes()}
    return marked if {out / "combined.csv", out / "findings.json"} <= marked else set()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
