"""What a study found, as runs: the parent's scores, and a child for each member and candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lesionboard.ensemble.records import BEST_MEMBER, EnsembleRecord, Findings
from lesionboard.tracking.journal import PIPELINE
from lesionboard.tracking.location import DESCRIPTION_TAG, TRAINED_TAG
from lesionboard.tracking.runs import RunLog

COMPLETE_TAG = "lesionboard.complete"  # the fingerprint of a parent's result
CANDIDATE = (
    "A candidate ensemble. Its `candidate_*` scores are on cases that it was not fitted on. The best "
    "of them is flattered by being the best, so quote the parent's `oof_*`."
)


@dataclass
class MemberLog:
    description: str = "A model that was trained elsewhere."
    fingerprint: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)


def finished_run(log: RunLog, result: str) -> str | None:
    """The first parent that holds this result."""
    runs = log.search({COMPLETE_TAG: result}, "FINISHED")
    return runs[-1].info.run_id if runs else None


def log_findings(
    log: RunLog, findings: Findings, params: Mapping[str, Any], members: Mapping[str, MemberLog]
) -> None:
    """The parent has been started."""
    winner, metrics = findings.winner, findings.metrics()
    settings = {"members": {name: dict(member.params) for name, member in members.items()}}
    costs = {"estimated_cost_ms": winner.cost_ms}
    costs |= {"latency_ms": findings.latency_ms} if findings.latency_ms else {}
    description = (
        f"Chose **{winner.name}**: {', '.join(winner.members)}. Compare runs on `oof_*`, which "
        "repeats that choice inside outer folds."
    )
    chosen = {"chosen": _described(winner) | {"name": winner.name}}
    tags = log.tags | {"kind": PIPELINE, DESCRIPTION_TAG: description}
    log.write(PIPELINE, {**params, **settings, **chosen}, metrics | costs, tags=tags)
    _log_members(log, findings, members)
    _log_candidates(log, findings)
    _log_pruning(log, findings)
    for number, scores in enumerate(findings.repeats, 1):
        about = "The cross-validation, with this repeat's folds and seeds."
        log.child("repeat", f"repeat {number}", about, metrics=scores)


def _described(ensemble: EnsembleRecord) -> dict[str, Any]:
    return {
        "combiner": ensemble.combiner,
        "pruning": ensemble.pruning,
        "size": len(ensemble.members),
        "members": ", ".join(ensemble.members),
        "weights": ensemble.weights and [round(weight, 4) for weight in ensemble.weights],
    }


def _log_members(log: RunLog, findings: Findings, members: Mapping[str, MemberLog]) -> None:
    held_out = {
        f"{part}_{name}": estimate.value
        for part, assessment in findings.assessments.items()
        for name, estimate in assessment.best_member.metrics.items()
        if part != "oof"
    }
    for rank, record in enumerate(findings.members):
        member, key = members.get(record.name, MemberLog()), f"member {record.name}"
        if not log.find(key):
            log.start(key, record.name, {"kind": "member"} | _as_reused(log, member))
        metrics = {f"oof_{name}": value for name, value in record.scores.items()}
        metrics |= {"estimated_cost_ms": record.cost_ms, **member.metrics}
        metrics |= held_out if rank == 0 else {}
        log.write(key, member.params, metrics, member.curves, log.tags)
        if log.find(key).info.status != "FINISHED":
            log.end(key)


def _as_reused(log: RunLog, member: MemberLog) -> dict[str, str]:
    if not member.fingerprint:
        return {DESCRIPTION_TAG: member.description}
    tags, where = {"reused": "true"}, "a run that is not in this store"
    if trainers := log.search({TRAINED_TAG: member.fingerprint}):
        tags["trained_in"] = trainers[0].info.run_id
        where = f"[an earlier run]({log.link(tags['trained_in'])})"
    return tags | {DESCRIPTION_TAG: f"{member.description}\n\nReused from {where}."}


def _log_candidates(log: RunLog, findings: Findings) -> None:
    for ensemble in findings.ensembles:
        params = _described(ensemble) | {"is_chosen": ensemble.name == findings.chosen}
        scores = ensemble.scores | {"calibrated_log_loss": ensemble.calibrated_loss}
        metrics = {f"candidate_{name}": value for name, value in scores.items()}
        metrics |= {"estimated_cost_ms": ensemble.cost_ms} | ensemble.diagnostics
        steps = {"greedy_log_loss": [loss for _, loss in ensemble.steps]}
        params |= {"picks": ", ".join(n for n, _ in ensemble.steps)} if ensemble.steps else {}
        log.child(
            "ensemble", ensemble.name, CANDIDATE, params=params, metrics=metrics, curves=steps
        )
        if ensemble.trials:
            method = "optuna" if ensemble.weights is None else findings.settings.search
            objective = "accuracy" if method == "optuna" and ensemble.weights else "log_loss"
            log.child(
                "search",
                f"search {ensemble.name}",
                f"The search that fitted {ensemble.name}. `search_{objective}` is its objective at "
                "each step, on the cases that it searched on.",
                params=params | {"search": method, "objective": objective},
                curves={f"search_{objective}": ensemble.trials},
            )


def _log_pruning(log: RunLog, findings: Findings) -> None:
    for combiner in findings.settings.combiners:
        named = (BEST_MEMBER, f"{combiner}-top")
        sized = {len(e.members): e for e in findings.ensembles if e.name.startswith(named)}
        scores = {size: e.scores.get(findings.headline, 0) for size, e in sized.items()}
        losses = {size: e.calibrated_loss for size, e in sized.items()}
        log.child(
            "pruning",
            f"pruning {combiner}",
            "The candidates' scores against their size: the step is the number of members.",
            params={"combiner": combiner},
            curves={f"{findings.headline}_by_size": scores, "calibrated_log_loss_by_size": losses},
        )
