"""One parent run for a pipeline run, with a child for each member, weight search and ensemble."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mlflow.entities import Metric, Param

from lesionboard.ensemble.records import EnsembleRecord, Findings, Record
from lesionboard.spec import fingerprint
from lesionboard.tracking.store import Store, every_page

RESULT_TAG = "lesionboard.result"
COMPLETE_TAG = "lesionboard.complete"
WRITER_TAG = "lesionboard.writer"
MAX_PARAM_LENGTH = 6000
MAX_NAME_LENGTH = 250


@dataclass
class MemberLog:
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _key(name: str) -> str:
    """A name that MLflow accepts for a parameter or metric. A hash keeps altered names distinct."""
    plain = re.sub(r"^\.|[^\w. -]", "_", name)[:MAX_NAME_LENGTH]
    return name if plain == name else f"{plain[: MAX_NAME_LENGTH - 7]}-{fingerprint(name)[:6]}"


def _out_of_fold(record: Record) -> dict[str, float]:
    return {f"oof_{name}": value for name, value in record.scores.items()} | {
        "cost_ms": record.cost_ms
    }


def _described(ensemble: EnsembleRecord) -> dict[str, Any]:
    weights = ensemble.weights and [round(weight, 4) for weight in ensemble.weights]
    return {
        "combiner": ensemble.combiner,
        "pruning": ensemble.pruning,
        "size": len(ensemble.members),
        "members": ", ".join(ensemble.members),
        "weights": weights,
    }


class RunLog:
    """The runs of one result, which `result` identifies."""

    def __init__(self, store: Store, experiment: str, result: str, tags: Mapping[str, str]) -> None:
        self.client = store.client
        self.tags = {**tags, RESULT_TAG: result, WRITER_TAG: store.writer}
        # Under `mlflow run`, the parent exists already.
        self.adopted = os.environ.get("MLFLOW_RUN_ID")
        self.experiment = (
            self.client.get_run(self.adopted).info.experiment_id
            if self.adopted
            else store.experiment(experiment)
        )

    def _search(self, condition: str) -> list[Any]:
        return every_page(partial(self.client.search_runs, [self.experiment], condition))

    def clear_cut_short(self) -> None:
        """Delete the runs left by an interrupted attempt from this folder. Hold the folder's lock."""
        own = f"tags.`{WRITER_TAG}` = '{self.tags[WRITER_TAG]}' and tags.kind = 'pipeline'"
        for status in ("RUNNING", "FAILED"):
            for parent in self._search(f"{own} and status = '{status}'"):
                children = self._search(f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")
                # Delete the parent last, so that an interrupted clean-up can be repeated.
                for run in [*children, parent]:
                    self.client.set_terminated(run.info.run_id, "FAILED")
                    self.client.delete_run(run.info.run_id)

    def existing(self) -> str | None:
        runs = self._search(
            f"tags.`{COMPLETE_TAG}` = '{self.tags[RESULT_TAG]}' and status = 'FINISHED'"
        )
        return runs[0].info.run_id if runs and not self.adopted else None

    @contextmanager
    def parent(
        self, findings: Findings, params: Mapping[str, Any], members: Mapping[str, MemberLog]
    ) -> Iterator[str]:
        """Log everything. The run counts as complete once the block has finished too."""
        result = self.tags[RESULT_TAG]
        if self.adopted:
            for key, value in (self.tags | {"kind": "pipeline"}).items():
                self.client.set_tag(self.adopted, key, value)
        run = self.adopted or self.create(f"{findings.chosen} {result[:6]}", "pipeline", None)
        with self.open_run(run):
            metrics = findings.metrics() | {"cost_ms": findings.winner.cost_ms}
            self.write(run, flatten(params) | _described(findings.winner), metrics, {})
            self._log_members(run, findings, members)
            self._log_ensembles(run, findings)
            yield run
            self.client.set_tag(run, COMPLETE_TAG, result)

    @contextmanager
    def open_run(self, run: str) -> Iterator[str]:
        try:
            yield run
        except BaseException:
            self.client.set_terminated(run, "FAILED")
            raise
        self.client.set_terminated(run)

    def _log_members(
        self, parent: str, findings: Findings, members: Mapping[str, MemberLog]
    ) -> None:
        held_out = {
            f"{part}_{name}": estimate.value
            for part, assessment in findings.assessments.items()
            for name, estimate in assessment.best_member.metrics.items()
            if part != "oof"
        }
        for rank, record in enumerate(findings.members):
            log = members.get(record.name, MemberLog())
            metrics = {**_out_of_fold(record), **log.metrics, **(held_out if rank == 0 else {})}
            self._child(parent, record.name, "member", flatten(log.params), metrics, log.curves)

    def _log_ensembles(self, parent: str, findings: Findings) -> None:
        for ensemble in findings.ensembles:
            params = _described(ensemble) | {"chosen": ensemble.name == findings.chosen}
            metrics = _out_of_fold(ensemble) | ensemble.diagnostics
            metrics["oof_calibrated_log_loss"] = ensemble.calibrated_loss
            curves = {"trial_objective": ensemble.trials}
            self._child(parent, ensemble.name, "ensemble", params, metrics, {})
            if ensemble.trials:
                search = "optuna" if ensemble.weights is None else findings.settings.search
                params |= {"search": search, "trials": len(ensemble.trials)}
                self._child(parent, f"search {ensemble.name}", "search", params, metrics, curves)

    def create(self, name: str, kind: str, parent: str | None) -> str:
        tags = self.tags | {"kind": kind} | ({"mlflow.parentRunId": parent} if parent else {})
        name = name[:MAX_NAME_LENGTH]
        return self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id

    def _child(self, parent: str, name: str, kind: str, *logged: Any) -> None:
        with self.open_run(self.create(name, kind, parent)) as run:
            self.write(run, *logged)

    def write(
        self,
        run: str,
        params: Mapping[str, Any],
        metrics: Mapping[str, float],
        curves: Mapping[str, Sequence[float]],
    ) -> None:
        now = int(time.time() * 1000)
        points = [Metric(_key(name), value, now, 0) for name, value in metrics.items()]
        points += [
            Metric(_key(n), value, now, i)
            for n, values in curves.items()
            for i, value in enumerate(values, 1)
        ]
        written = [
            Param(_key(name), str(value)[:MAX_PARAM_LENGTH]) for name, value in params.items()
        ]
        self.client.log_batch(run, points, written)


@contextmanager
def single_run(
    store: Store, experiment: str, kind: str, tags: Mapping[str, str], metrics: Mapping[str, float]
) -> Iterator[str]:
    log = RunLog(store, experiment, kind, tags)
    with log.open_run(log.create(kind, kind, None)) as run:
        log.write(run, {}, metrics, {})
        yield run
