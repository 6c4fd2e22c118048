"""A pipeline's events, on the disk until MLflow has them. Imports no MLflow.

Stages only append here, so they never wait for a tracking server, and a kill loses nothing.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lesionboard.spec import fingerprint
from lesionboard.tracking.location import server_uri

PIPELINE = "pipeline"  # the parent run's key, and its kind
Status = Literal["FINISHED", "FAILED", "KILLED"]


@dataclass
class Event:
    """`open` and `stop` begin and break off the pipeline, and `start` and `end` one of its runs."""

    what: Literal["open", "stop", "stage", "stage_done", "start", "end", "metrics"]
    run: str = PIPELINE
    name: str = ""
    parent: str = PIPELINE
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # artifacts, by name
    step: int = 0
    status: Status = "FINISHED"
    cause: str = ""
    experiment: str = ""
    adopted: str | None = None  # the run that `mlflow run` made
    process: list[float] | None = None  # DVC's, or for `stage` the stage's
    time: float = field(default_factory=time.time)


def process_id(pid: int) -> list[float] | None:
    """The number and the start time, since numbers are reused. None if it has ended."""
    import psutil

    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return [pid, round(process.create_time() - psutil.boot_time(), 1)]
    return None


def journal_folder(home: Path) -> Path:
    """Each store has its own, so that no event goes to a server that it was not meant for."""
    return home / ".cache" / "journal" / fingerprint(server_uri(home))


def journals(home: Path, identity: str = "") -> list[Journal]:
    return [Journal(path) for path in sorted(journal_folder(home).glob(f"{identity}*.jsonl"))]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.attempt = path, path.stem
        self._sent = path.with_suffix(".sent")
        self._events: list[Event] = []
        self._bytes_read = 0

    def write(self, event: Event) -> None:
        # The first newline ends a line that a full disk cut short. A finished journal stays gone.
        with suppress(FileNotFoundError):
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
            with open(descriptor, "wb") as file:
                file.write(f"\n{json.dumps(vars(event))}\n".encode())

    def events(self) -> list[Event]:
        try:
            with self.path.open("rb") as file:
                file.seek(self._bytes_read)
                whole_lines = file.read().rpartition(b"\n")[0]
        except FileNotFoundError:
            return []
        self._bytes_read += len(whole_lines)
        for line in filter(None, whole_lines.splitlines()):
            with suppress(ValueError, TypeError):
                event = Event(**json.loads(line))
                # A stop that was noticed late must not end the pipeline that has resumed since.
                if event.what != "stop" or event.process == _owner(self._events):
                    self._events.append(event)
        return self._events

    @property
    def owner(self) -> list[float] | None:
        """The process that runs the pipeline; None once that has stopped or finished."""
        return _owner(self.events())

    def stop(self, status: Status, cause: str, trace: str = "") -> None:
        if owner := self.owner:
            texts = {"trace": trace} if trace else {}
            self.write(Event("stop", status=status, cause=cause, texts=texts, process=owner))

    def stop_if_killed(self) -> None:
        if not (owner := self.owner):
            return
        stage = self._running_stage()
        # A stage that ends well says so first, hence the second look.
        if stage and not _is_alive(stage.process) and self._running_stage() is stage:
            cause = f"Killed in the stage {stage.name}, by a signal or for lack of memory."
        elif not _is_alive(owner) and not stage:
            cause = (
                "DVC ended before the stage register: it was killed, or given an earlier target."
            )
        else:
            return
        self.write(Event("stop", status="KILLED", cause=cause, process=owner))

    def _running_stage(self) -> Event | None:
        last = _last(self.events(), "open", "stage", "stage_done")
        return last if last and last.what == "stage" else None

    @property
    def sent(self) -> int:
        """How many of the events MLflow has."""
        with suppress(OSError, ValueError):
            return int(self._sent.read_text())
        return 0

    @sent.setter
    def sent(self, count: int) -> None:
        self._sent.write_text(str(count))

    @property
    def is_delivered(self) -> bool:
        return self.sent >= len(self.events())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._sent.unlink(missing_ok=True)

    def as_log(self) -> str:
        lines = []
        for event in self.events():
            said = {
                "open": "The pipeline starts.",
                "stop": f"{event.status}. {event.cause}\n{event.texts.get('trace', '')}".strip(),
                "stage": f"Stage {event.name} starts.",
                "stage_done": f"Stage {event.name} is done.",
                "start": f"{event.run} starts.",
                "end": f"{event.run}: {event.status}. {event.cause}".strip(),
            }
            if event.what in said:
                when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(event.time))
                lines.append(f"{when}  {said[event.what]}\n")
        return "".join(lines)


def _last(events: list[Event], *kinds: str) -> Event | None:
    return next((event for event in reversed(events) if event.what in kinds), None)


def _owner(events: list[Event]) -> list[float] | None:
    last = _last(events, "open", "stop")
    return last.process if last and last.what == "open" else None


def _is_alive(process: list[float] | None) -> bool:
    return process is not None and process_id(int(process[0])) == process
