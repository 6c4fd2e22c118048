"""The process beside a pipeline that takes its journal to MLflow. It outlives a killed pipeline."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from lesionboard.runtime import collector_paused
from lesionboard.tracking.journal import PIPELINE, Event, Journal
from lesionboard.tracking.location import REGISTER_LOCK

POLL_SECONDS = 1
SYSTEM_SECONDS = 15
PATIENCE_SECONDS = 3600  # after the pipeline stops; a later run or `ui` sends what is left
EXPERIMENT_COMMIT_SECONDS = 300


def start_relay(home: Path, journal: Journal, experiment_ref: str | None) -> None:
    arguments = [str(journal.path.resolve()), experiment_ref or ""]
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        cwd=home,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _relay(journal: Journal, experiment_ref: str) -> None:
    owner, events = journal.owner, list(journal.events())
    earlier_commit = _commit_at(experiment_ref)
    with collector_paused():
        from filelock import FileLock

        from lesionboard.tracking.delivery import deliver, deliver_stopped
        from lesionboard.tracking.runs import RunLog
        from lesionboard.tracking.store import Store

    threading.Thread(target=_watch, args=(Journal(journal.path), owner), daemon=True).start()
    store, last_alive = None, time.time()
    while journal.events() and time.time() - last_alive < PATIENCE_SECONDS:
        if owner and journal.owner == owner:
            last_alive = time.time()
        elif journal.owner or journal.is_delivered:  # a resumed pipeline has its own relay
            return
        # Whatever went wrong, the events are safe on the disk, and the next try may work.
        with suppress(Exception):
            if not journal.is_delivered:
                with FileLock(REGISTER_LOCK):
                    if store is None:
                        deliver_stopped(store := Store(Path()))
                    deliver(store, journal)
        time.sleep(POLL_SECONDS)
    # DVC commits an experiment only after its last stage.
    for _ in range(EXPERIMENT_COMMIT_SECONDS if experiment_ref and events else 0):
        if (commit := _commit_at(experiment_ref)) != earlier_commit:
            log = RunLog(Store(Path()), events[0].experiment, journal.attempt)
            log.write(PIPELINE, tags={"dvc.commit": commit})
            return
        time.sleep(1)


def _commit_at(ref: str) -> str:
    command = ["git", "rev-parse", "--quiet", "--verify", ref]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() if ref else ""


def _watch(journal: Journal, owner: list[float] | None) -> None:
    """Notes a kill, and the machine's load, even while the tracking server does not answer."""
    from mlflow.system_metrics.metrics import cpu_monitor, disk_monitor, gpu_monitor

    from lesionboard.tracking.runs import SYSTEM

    monitors = [cpu_monitor.CPUMonitor(), disk_monitor.DiskMonitor()]
    with suppress(Exception):  # there is no NVIDIA GPU, or no library to read it
        monitors.append(gpu_monitor.GPUMonitor())
    due = 0.0
    while owner and journal.owner == owner:
        time.sleep(POLL_SECONDS / 2)
        with suppress(OSError):  # the disk is full
            journal.stop_if_killed()
            if time.time() < due or not journal.owner:
                continue
            due, load = time.time() + SYSTEM_SECONDS, dict[str, float]()
            for monitor in monitors:
                monitor.collect_metrics()
                load |= {SYSTEM + name: v for name, v in monitor.aggregate_metrics().items()}
                monitor.clear_metrics()
            step = round(time.time() - journal.events()[0].time)
            for run in _running_members(journal.events()) | {PIPELINE}:
                journal.write(Event("metrics", run, metrics=load, step=step))


def _running_members(events: list[Event]) -> set[str]:
    running: set[str] = set()
    for event in events:
        if event.what == "open":
            running.clear()
        elif event.what == "start" and event.parent == PIPELINE != event.run:
            running.add(event.run)
        elif event.what == "end":
            running.discard(event.run)
    return running


if __name__ == "__main__":
    _relay(Journal(Path(sys.argv[1])), sys.argv[2])
    os._exit(0)  # a clean exit from MLflow's imports takes a second
