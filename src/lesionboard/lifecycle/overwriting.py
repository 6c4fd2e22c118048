"""No command writes over what it reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lesionboard.data.detached import with_data_files
from lesionboard.errors import DataError, ParamsError

BUNDLE_PARTS = ("bundle.json", "blobs", "card.md", "version.txt")
STUDY_PARTS = (
    *("params.yaml", "dvc.yaml", "dvc.lock", "data.dvc", "MLproject", "metrics.json"),
    *("mlflow.db", "mlruns", "data", "outputs", "plots", ".dvc", ".git"),
)


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise if an output is one of the inputs, or a file in one, under any of its names."""
    existing = [out for out in outputs if out.resolve().exists()]
    if not existing:
        return
    taken = {_identity(path) for path in inputs if os.path.exists(path)}
    for out in existing:
        real = out.resolve()
        if not taken.isdisjoint(map(_identity, (real, *real.parents))):
            raise ParamsError(f"{out} is an input too: choose another name for the output")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def files_behind(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Images and masks, with the data files that their headers name."""
    for path in map(Path, paths):
        yield path
        with suppress(DataError, OSError):  # reading it will report the error
            yield from with_data_files(path.absolute().as_posix(), path).values()


def model_files(reference: str | Path, folder: Path) -> list[Path]:
    """The files of the loaded bundle in `folder`, and of the study or store that it came from."""
    home = Path() if str(reference).startswith("models:") else Path(reference)
    stored = (home / "params.yaml").exists() or (home / "mlflow.db").exists()
    return [folder / part for part in BUNDLE_PARTS] + [
        home / part for part in STUDY_PARTS if stored
    ]
