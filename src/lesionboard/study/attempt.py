"""One attempt at the pipeline, from its first stage to its registration, as a journal."""

import os
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from lesionboard.spec import fingerprint
from lesionboard.study.history import experiment_ref, snapshot
from lesionboard.tracking.causes import safe_cause, safe_trace
from lesionboard.tracking.journal import (
    PIPELINE,
    Event,
    Journal,
    journal_folder,
    journals,
    process_id,
)
from lesionboard.tracking.location import COMMIT_TAG, DESCRIPTION_TAG, study_home
from lesionboard.tracking.relay import start_relay

ALWAYS_RUN = ("code", "register")  # so running them is no sign that anything is new
LAST_ERROR = ".cache/last-error.txt"
RELAY_SECONDS = 15  # that a failed stage waits, as a container's relay would end with it
UNFINISHED = (
    "This pipeline has not finished. If it stopped, the tag `cause` and the artifact `log.txt` say "
    f"why, without the names of files or patients. The study's `{LAST_ERROR}` has the whole message."
)


def outside_names() -> dict[str, str]:
    """The DVC experiment or the MLflow run that started this pipeline, if one did."""
    names = ("DVC_EXP_NAME", "DVC_EXP_BASELINE_REV", "MLFLOW_RUN_ID")
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _identity(root: Path) -> str:
    """An attempt resumes only with the same parameters, code and data."""
    files = [root / name for name in ("params.yaml", "outputs/code.txt", "data.dvc")]
    return fingerprint([f.read_bytes().hex() for f in files if f.exists()], outside_names())


def current_journal(root: Path) -> Journal | None:
    return next(iter(journals(study_home(root), _identity(root))), None)


@contextmanager
def recorded(root: Path, stage: str) -> Iterator[None]:
    """Note a stage's start and its end or failure. The first stage with work to do opens the run."""
    under_dvc = "DVC_STAGE" in os.environ and stage != "code"
    if not under_dvc or (stage in ALWAYS_RUN and not (current_journal(root) or outside_names())):
        yield
        return
    journal, started = _opened(root, stage), time.time()
    journal.write(
        Event("stage", name=stage, tags={"stage": stage}, process=process_id(os.getpid()))
    )
    try:
        yield
    except BaseException as error:
        record_failure(root, journal, error)
        raise
    journal.write(
        Event("stage_done", name=stage, metrics={f"{stage}_seconds": time.time() - started})
    )


def record_failure(root: Path, journal: Journal, error: BaseException) -> None:
    with suppress(OSError):  # the disk may be full
        status = "FAILED" if isinstance(error, Exception) else "KILLED"
        journal.stop(status, safe_cause(error), safe_trace(error))  # type: ignore[arg-type]
        whole = "".join(traceback.format_exception(error))
        (study_home(root) / LAST_ERROR).write_text(whole, "utf-8", "backslashreplace")
        deadline = time.time() + RELAY_SECONDS
        while isinstance(error, Exception) and not journal.is_delivered and time.time() < deadline:
            time.sleep(0.1)


def _dvc_process(stage: str) -> list[float] | None:
    """DVC may have started the stage through a shell."""
    import psutil

    for parent in psutil.Process().parents():
        if not " ".join(parent.cmdline()).rstrip('"').endswith(f" stage {stage}"):
            return process_id(parent.pid)
    return None


def _opened(root: Path, stage: str) -> Journal:
    home, owner, journal = study_home(root), _dvc_process(stage), current_journal(root)
    if journal and journal.owner == owner:
        return journal

    from lesionboard.study.lineage import logged_params, shareable_params
    from lesionboard.study.params import read_params

    params, names = read_params(root), outside_names()
    if journal:
        journal.stop_if_killed()
    else:
        journal = Journal(journal_folder(home) / f"{_identity(root)}-{uuid4().hex[:12]}.jsonl")
        journal.path.parent.mkdir(parents=True, exist_ok=True)
        journal.path.touch()
    tags = {COMMIT_TAG: snapshot(root), "mlflow.source.name": "lesionboard"}
    name, ref = names.get("DVC_EXP_NAME"), None
    if name:
        tags |= {"dvc.experiment": name, "dvc.baseline": names["DVC_EXP_BASELINE_REV"]}
        ref = experiment_ref(tags["dvc.baseline"], name)
    name = name or time.strftime("run of %Y-%m-%d %H:%M:%S")
    journal.write(
        Event(
            "open",
            tags=tags,
            experiment=params.name,
            adopted=names.get("MLFLOW_RUN_ID"),
            process=owner,
        )
    )
    journal.write(
        Event(
            "start",
            name=name,
            tags={"kind": PIPELINE, DESCRIPTION_TAG: UNFINISHED},
            params=logged_params(params),
            texts={"lineage/params.yaml": shareable_params(root)},
        )
    )
    start_relay(home, journal, ref)
    return journal
