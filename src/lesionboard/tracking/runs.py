"""A parent run and its children. Each has a key, so writing one again goes on in the same run."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from mlflow.entities import Metric, Param, RunTag

from lesionboard.spec import fingerprint
from lesionboard.tracking.journal import PIPELINE
from lesionboard.tracking.location import DESCRIPTION_TAG, RUNS_VIEW
from lesionboard.tracking.store import Store, every_page

ATTEMPT_TAG, KEY_TAG = "lesionboard.attempt", "lesionboard.key"
MAX_PARAM_LENGTH = 6000
MAX_TAG_LENGTH = 5000
MAX_NAME_LENGTH = 250
SYSTEM = "system/"  # MLflow's UI gives these metrics a tab of their own


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _accepted(name: str) -> str:
    """A name that MLflow accepts for a parameter or metric. A hash keeps altered names distinct."""
    plain = re.sub(r"^\.|[^\w. -]", "_", name)[:MAX_NAME_LENGTH]
    if name == plain or re.fullmatch(rf"{SYSTEM}\w+", name):
        return name
    return f"{plain[: MAX_NAME_LENGTH - 7]}-{fingerprint(name)[:6]}"


def _milliseconds(seconds: float | None) -> int:
    return int(1000 * (seconds or time.time()))


class RunLog:
    """The runs of one attempt. `adopted` is the parent that `mlflow run` has made already."""

    def __init__(
        self, store: Store, experiment: str, attempt: str, adopted: str | None = None
    ) -> None:
        self.client, self.attempt = store.client, attempt
        self.tags = {ATTEMPT_TAG: attempt}  # of every run that is started
        self._runs: dict[str, Any] = {PIPELINE: self.client.get_run(adopted)} if adopted else {}
        self.experiment: str = (
            self._runs[PIPELINE].info.experiment_id if adopted else store.experiment(experiment)
        )

    def search(self, tags: Mapping[str, str], status: str | None = None) -> list[Any]:
        """The experiment's runs, newest first. The values are Lesionboard's own, never a user's."""
        conditions = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
        conditions += [f"status = '{status}'"] * bool(status)
        search = partial(self.client.search_runs, [self.experiment], " and ".join(conditions))
        return every_page(search)

    def find(self, key: str) -> Any:
        if key not in self._runs:
            found = self.search({ATTEMPT_TAG: self.attempt, KEY_TAG: fingerprint(key)})
            self._runs[key] = next(iter(found), None)
        return self._runs[key]

    def run_id(self, key: str) -> str:
        return self.find(key).info.run_id

    def link(self, run_id: str) -> str:
        """Its address within MLflow's UI."""
        return f"#/experiments/{self.experiment}/runs/{run_id}?{RUNS_VIEW}"

    def start(
        self,
        key: str,
        name: str,
        tags: Mapping[str, str],
        parent: str | None = PIPELINE,
        at: float | None = None,
    ) -> None:
        tags = {**self.tags, **tags, KEY_TAG: fingerprint(key)}
        if parent and parent != key:
            tags["mlflow.parentRunId"] = self.run_id(parent)
        if self.find(key):
            self.client.update_run(self.run_id(key), "RUNNING")
            self.write(key, tags=tags)
        else:
            self._runs[key] = self.client.create_run(
                self.experiment, _milliseconds(at), tags, name[:MAX_NAME_LENGTH]
            )

    def end(self, key: str, status: str = "FINISHED", at: float | None = None) -> None:
        self.client.set_terminated(self.run_id(key), status, _milliseconds(at))

    def stop_all(self, status: str, cause: str, at: float) -> None:
        for run in self.search({ATTEMPT_TAG: self.attempt}, "RUNNING"):
            self.client.set_tag(run.info.run_id, "cause", cause[:MAX_TAG_LENGTH])
            self.client.set_terminated(run.info.run_id, status, _milliseconds(at))

    def write(
        self,
        key: str,
        params: Mapping[str, Any] = {},
        metrics: Mapping[str, float] = {},
        curves: Mapping[str, Mapping[int, float] | Sequence[float]] = {},
        tags: Mapping[str, str] = {},
        step: int = 0,
        at: float | None = None,
    ) -> None:
        """A curve gives its values by step, or in order from step 1."""
        now, run = _milliseconds(at), self.find(key)
        points = [Metric(_accepted(name), value, now, step) for name, value in metrics.items()]
        for name, values in curves.items():
            by_step = values if isinstance(values, Mapping) else dict(enumerate(values, 1))
            # A registration that resumes must not draw a curve twice.
            if _accepted(name) not in run.data.metrics:
                points += [Metric(_accepted(name), value, now, i) for i, value in by_step.items()]
        new = {_accepted(name): value for name, value in flatten(params).items()}
        self.client.log_batch(
            run.info.run_id,
            points,
            [
                Param(k, str(v)[:MAX_PARAM_LENGTH])
                for k, v in new.items()
                if k not in run.data.params
            ],
            [RunTag(name, value[:MAX_TAG_LENGTH]) for name, value in tags.items()],
        )

    def child(self, kind: str, name: str, description: str, **logged: Any) -> None:
        """A whole run at once."""
        self.start(key := f"{kind} {name}", name, {"kind": kind, DESCRIPTION_TAG: description})
        self.write(key, **logged)
        self.end(key)


@contextmanager
def single_run(
    store: Store,
    experiment: str,
    kind: str,
    tags: Mapping[str, str],
    metrics: Mapping[str, float],
    started: float | None = None,
) -> Iterator[str]:
    log = RunLog(store, experiment, uuid4().hex)
    log.start(kind, kind, {**tags, "kind": kind}, None, started)
    try:
        log.write(kind, metrics=metrics)
        yield log.run_id(kind)
    except BaseException:
        log.end(kind, "FAILED")
        raise
    log.end(kind)
