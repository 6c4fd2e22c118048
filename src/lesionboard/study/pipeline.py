"""`lesionboard run`: sync the data, then `dvc repro`."""

import logging
import os
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from filelock import FileLock, Timeout

from lesionboard.errors import ERROR_FILE, LesionboardError
from lesionboard.study.params import assign, read_document, validate, write_document
from lesionboard.study.sync import sync


def run_pipeline(study: Path, settings: Sequence[str], say: Callable[[str], None]) -> None:
    document = read_document(study)
    assign(document, settings)
    params = validate(document)
    study = study.resolve()
    (study / ".cache").mkdir(exist_ok=True)
    try:
        with FileLock(study / ".cache" / "run.lock", timeout=0):
            if settings:
                write_document(study, document)
            for line in sync(study, params.data):
                say(line)
            _reproduce(study)
    except Timeout as error:
        raise LesionboardError(f"Another run is using {study}: wait for it to finish") from error


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(values)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _reproduce(study: Path) -> None:
    error_file = study / ".cache" / "error.txt"
    error_file.unlink(missing_ok=True)
    logging.getLogger("dvc").setLevel(logging.ERROR)
    # Stages must find this installation's command, even if its environment is not activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    try:
        with _environment(PATH=path, **{ERROR_FILE: str(error_file)}), chdir(study), Repo() as repo:
            repo.reproduce()
    except DvcException as error:
        if error_file.exists():
            raise LesionboardError(error_file.read_text(encoding="utf-8")) from error
        cause = " ".join(f"{error} {error.__cause__ or ''}".split())
        raise LesionboardError(f"DVC stopped: {cause}") from error
