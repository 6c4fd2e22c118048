"""From a journal to MLflow. Hold the folder's lock, and repeat it as often as need be."""

import time

from lesionboard.tracking.journal import PIPELINE, Event, Journal, journals
from lesionboard.tracking.runs import RunLog
from lesionboard.tracking.store import Store

RESUMABLE_SECONDS = 30 * 24 * 3600
LOG_FILE = "log.txt"


def deliver(store: Store, journal: Journal) -> RunLog | None:
    """None if the journal is gone."""
    if not (events := list(journal.events())):
        return None
    log = RunLog(store, events[0].experiment, journal.attempt, events[0].adopted)
    log.tags |= events[0].tags
    # If the run was deleted, or the store lost, everything is sent again.
    for count in range(journal.sent if log.find(PIPELINE) else 0, len(events)):
        _apply(log, events[count], journal)
        journal.sent = count + 1
    return log


def deliver_stopped(store: Store) -> None:
    """What earlier pipelines left: their end, if they were killed, and any events not yet sent."""
    for journal in journals(store.folder):
        journal.stop_if_killed()
        if journal.owner:
            continue
        if not journal.is_delivered:
            deliver(store, journal)
        if (events := journal.events()) and time.time() - events[-1].time > RESUMABLE_SECONDS:
            journal.remove()


def _apply(log: RunLog, event: Event, journal: Journal) -> None:
    if event.what == "start":
        log.start(event.run, event.name, event.tags, event.parent, event.time)
    if not log.find(event.run):
        return  # it is yet to start, or was deleted in the UI
    if event.what == "stop":
        log.client.log_text(log.run_id(PIPELINE), journal.as_log(), LOG_FILE)
        log.stop_all(event.status, event.cause, event.time)
        return
    tags = event.tags if event.what in ("end", "stage") else {}
    if event.params or event.metrics or tags:
        log.write(event.run, event.params, event.metrics, tags=tags, step=event.step, at=event.time)
    for name, text in event.texts.items():
        log.client.log_text(log.run_id(event.run), text, name)
    if event.what == "end":
        log.end(event.run, event.status, event.time)
