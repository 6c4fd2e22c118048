"""Testing a batch of files for drift, and logging the result."""

from collections.abc import Sequence
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.decode import LastFile
from lesionboard.data.listing import Problem, raise_fatal, unusable
from lesionboard.errors import DataError
from lesionboard.inference.batch import answer_entry
from lesionboard.inference.drift import Drift, Observation, observe
from lesionboard.inference.model import Model
from lesionboard.runtime import Progress, counted, in_threads, quietly


def observe_all(
    model: Model, entries: Sequence[Entry], progress: Progress = quietly
) -> list[Observation]:
    engine, last = model.engine.for_many(len(entries)), LastFile()

    def observed(entry: Entry) -> Observation | Problem:
        try:
            lesion, answered = answer_entry(model, entry, engine, last)
        except DataError as error:
            return unusable(entry.image, error)
        return observe(lesion.scan, answered.prediction)

    results = list(counted(in_threads(observed, entries), len(entries), progress))
    raise_fatal([result for result in results if isinstance(result, Problem)])
    return [result for result in results if isinstance(result, Observation)]


def log_drift(reference: str | Path, model: Model, drift: Drift, started: float) -> None:
    """In the experiment of the registry that the model came from."""
    from lesionboard.lifecycle.models import open_registry
    from lesionboard.tracking.location import DESCRIPTION_TAG
    from lesionboard.tracking.runs import single_run
    from lesionboard.tracking.store import clear_errors

    moved = ", ".join(drift.moved) or "nothing"
    about = f"{drift.cases} cases against the training cases of version {model.version}. Moved: {moved}."
    tags = {"version": model.version or "", "moved": moved, DESCRIPTION_TAG: about}
    with clear_errors():
        store, name = (registry := open_registry(reference)[0]).store, registry.name
        with single_run(store, name, "drift", tags, drift.metrics(), started) as run:
            store.client.log_text(run, drift.model_dump_json(indent=1), "drift.json")
