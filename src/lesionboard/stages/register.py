"""Logs the runs and registers the bundle, unless that was done before."""

from pathlib import Path

from lesionboard.console import say
from lesionboard.runtime import collector_paused
from lesionboard.study.attempt import current_journal
from lesionboard.tracking.champion import CHAMPION_FILE
from lesionboard.tracking.location import DATABASE, server_uri


def run(root: Path) -> None:
    # Importing MLflow takes seconds, so it waits until the store or the result has changed.
    stamp = root / ".cache" / "registered.txt"
    if stamp.exists() and stamp.read_text() == _state(root) != "":
        return

    with collector_paused():
        from lesionboard.lifecycle.register import register
        from lesionboard.study.outputs import Study

    study = Study(root)
    if (version := register(study, current_journal(root))) is None:
        say("Logged as an experiment. `dvc exp apply` makes it a version.")
        return
    say(f"Registered as version {version} of {study.params.name}.")
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(_state(root))


def _state(root: Path) -> str:
    files = [
        root / name
        for name in (DATABASE, "params.yaml", "outputs/findings.json", "outputs/bundle/bundle.json")
    ]
    if server_uri(root) or current_journal(root) or not all(file.exists() for file in files):
        return ""
    files += root.glob(CHAMPION_FILE)
    return str([(file.stat().st_ctime_ns, file.stat().st_size) for file in files])
