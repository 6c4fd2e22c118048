"""`lesionboard run`: sync the data, then `dvc repro`."""

import json
import os
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path

from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo

from lesionboard.errors import ERROR_FILE, LesionboardError
from lesionboard.files import sweep_partial
from lesionboard.runtime import environment
from lesionboard.study.attempt import current_journal, record_failure
from lesionboard.study.disk import share_large_images
from lesionboard.study.history import quiet_dvc
from lesionboard.study.locking import sole_use
from lesionboard.study.params import assign, read_document, validate, write_document
from lesionboard.study.sync import sync
from lesionboard.tracking.journal import process_id


def run_pipeline(
    study: Path, settings: Sequence[str], say: Callable[[str], None], accept_removals: bool = False
) -> None:
    document = read_document(study)
    assign(document, settings)
    params = validate(document)
    study = study.resolve()
    with sole_use(study):
        sweep_partial(study, study / "outputs", deep=False)
        if settings:
            write_document(study, document)
        for line in sync(study, params.data, accept_removals):
            say(line)
        reproduce_stages(study, say)


def reproduce_stages(study: Path, say: Callable[[str], None], last: str | None = None) -> None:
    quiet_dvc()
    # Stages must find this installation's command, even if its environment is not activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    # The error file lies outside the study, since the study's disk may be full.
    with tempfile.TemporaryDirectory() as scratch, chdir(study):
        error_file = Path(scratch, "error.txt")
        try:
            with environment(PATH=path, **{ERROR_FILE: str(error_file)}), Repo() as repo:
                _clear_cut_records(repo, say)
                _repro(repo, last)
                share_large_images(repo)
        except DvcException as error:
            if error_file.exists():
                raise LesionboardError(error_file.read_text(encoding="utf-8")) from error
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None
            cause = " ".join(f"{error} {error.__cause__ or ''}".split())
            raise LesionboardError(f"DVC stopped: {cause}") from error


def _repro(repo: Repo, last: str | None) -> None:
    try:
        repo.reproduce(last)
    except BaseException as error:
        # DVC itself may have failed, in a process that lives on.
        if journal := current_journal(Path()):
            journal.stop_if_killed()
            if journal.owner == process_id(os.getpid()):
                record_failure(Path(), journal, error)
        raise


def _clear_cut_records(repo: Repo, say: Callable[[str], None]) -> None:
    """Clear DVC's truncated records. It rewrites two files in place, so a crash can cut either short."""
    claims, lock = Path(repo.tmp_dir, "rwlock"), Path("dvc.lock")
    try:
        if claims.exists():
            json.loads(claims.read_bytes())
    except ValueError:
        claims.unlink()
    try:
        Lockfile(repo, str(lock.resolve())).load()
    except DvcException:
        if b"<<<<<<<" in lock.read_bytes():  # a merge conflict is for its author to settle
            raise
        lock.replace(".cache/damaged-dvc.lock")
        say("dvc.lock was cut short, so every stage runs again. Trained members are kept.")
