"""Logging a study's result and registering its bundle. Doing it again changes nothing."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from lesionboard.console import say
from lesionboard.ensemble.records import Findings
from lesionboard.inference.manifest import bundle_hash, read_manifest
from lesionboard.lifecycle.model_card import study_card
from lesionboard.lifecycle.notebook import run_params, write_up
from lesionboard.spec import fingerprint
from lesionboard.study.history import keep_as_experiment, snapshot
from lesionboard.study.lineage import ran_with_these_params
from lesionboard.study.outputs import Study, data_hash
from lesionboard.tracking.champion import CHAMPION_FILE, read_champions
from lesionboard.tracking.delivery import LOG_FILE, deliver, deliver_stopped
from lesionboard.tracking.journal import PIPELINE, Journal
from lesionboard.tracking.location import COMMIT_TAG, DESCRIPTION_TAG, REGISTER_LOCK
from lesionboard.tracking.packaging import log_model
from lesionboard.tracking.registry import ALIAS_PENDING_TAG, CHAMPION, HOW_TO_CHOOSE, Registry
from lesionboard.tracking.results import COMPLETE_TAG, finished_run
from lesionboard.tracking.runs import RunLog, single_run
from lesionboard.tracking.sketch import TEST_SKETCH, lowest_hashes, share_test_cases
from lesionboard.tracking.store import Store, clear_errors

UNAPPLIED_TAG = "dvc.unapplied"


def register(study: Study, journal: Journal | None = None) -> str | None:
    """Returns the version that holds the study's bundle. An experiment in a copy gets none.

    `journal` is that of the pipeline which this completes.
    """
    findings, name = study.read("findings.json", Findings), study.params.name
    tested = [case for case, _ in study.held_out()["test"]]
    identity = {
        "bundle": bundle_hash(study.bundle),
        "data_hash": data_hash(study.cases.internal, study.cases.clinical),
        "test_hash": data_hash(tested) if tested else "",
    }
    measured = findings.model_dump(include={"members", "ensembles"}), findings.metrics()
    settings = run_params(study), study.plan.members, study.params.log_report
    result, applied = fingerprint(identity, *settings, measured), study.home == study.root

    with clear_errors(), FileLock(study.home / REGISTER_LOCK):
        store = Store(study.home)
        log = (deliver(store, journal) if journal else None) or RunLog(store, name, result)
        run = finished_run(log, result)
        fresh = run is None or bool(unapplied_runs(store, name, identity["bundle"]))
        if journal or run is None:
            commit = snapshot(study.root) if ran_with_these_params(study.root) else ""
            log.tags |= identity | {COMMIT_TAG: commit, "mlflow.source.name": "lesionboard"}
            log.start(PIPELINE, f"run {result[:6]}", {} if applied else {UNAPPLIED_TAG: "true"})
            write_up(store, log, study, findings)
            run = log.run_id(PIPELINE)
            if journal:
                store.client.log_text(run, journal.as_log(), LOG_FILE)
            log.write(PIPELINE, tags={COMPLETE_TAG: result})
            log.end(PIPELINE)
        if journal:
            journal.remove()
        deliver_stopped(store)
        if not applied:
            return None

        # A version is created only after its run has finished, so it never points to a partial run.
        registry = Registry(store, name)
        versions = registry.versions()
        version = next((v for v in versions if v.tags.get("bundle") == identity["bundle"]), None)
        if version is None:
            log_model(store, run, study.bundle)
            commit = store.client.get_run(run).data.tags[COMMIT_TAG]
            keep_as_experiment(study.root, commit)
            identity |= {TEST_SKETCH: lowest_hashes(case.digest for case in tested)}
            scored = 1 + sum(share_test_cases(identity, earlier.tags) for earlier in versions)
            notes = [f"Data hash: {identity['data_hash']}", f"Commit: {commit or 'none'}"]
            notes += [f"Versions scored on these test cases, up to this one: {scored}"] * bool(
                tested
            )
            card = study_card(read_manifest(study.bundle), findings, notes)
            store.client.log_text(run, card, "card.md")
            summary = summary_tags(findings.metrics(), findings.latency_ms)
            version = registry.get(registry.add(run, card, identity | summary | {"commit": commit}))
        if fresh or ALIAS_PENDING_TAG in version.tags or registry.is_untouched():
            registry.assign_alias(
                version.version, may_promote=_may_promote(study, identity["bundle"])
            )
        for experiment in unapplied_runs(store, name, identity["bundle"]):
            store.client.delete_tag(experiment, UNAPPLIED_TAG)
        registry.record_champion()
        if CHAMPION not in registry.aliases():
            say(
                f"Version {version.version} of {name} is not known to have been promoted, so there "
                f"is no champion. Restore the registry if it was lost, or {HOW_TO_CHOOSE}."
            )
        return version.version


def unapplied_runs(store: Store, name: str, bundle: str) -> list[str]:
    """The DVC experiments that made this bundle, and have not been registered."""
    if not store.client.get_experiment_by_name(name):
        return []
    runs = RunLog(store, name, "").search({"bundle": bundle, UNAPPLIED_TAG: "true"}, "FINISHED")
    return [run.info.run_id for run in runs]


def offer(
    registry: Registry,
    bundle: Path,
    kind: str,
    *,
    about: str,
    card: str,
    tags: Mapping[str, str],
    metrics: Mapping[str, float],
    summary: Mapping[str, str],
) -> str:
    """Register a bundle that no pipeline made, as the challenger, unless a version has it already."""
    tags = {**tags, "bundle": bundle_hash(bundle)}
    with FileLock(registry.store.folder / REGISTER_LOCK):
        if known := [v for v in registry.versions() if v.tags.get("bundle") == tags["bundle"]]:
            return known[0].version
        described = tags | {DESCRIPTION_TAG: about}
        with single_run(registry.store, registry.name, kind, described, metrics) as run:
            log_model(registry.store, run, bundle)
        version = registry.add(run, card, {**tags, **summary})
    registry.assign_alias(version)
    return version


def _may_promote(study: Study, bundle: str) -> bool:
    """Whether the bundle is the study's first ever, or is recorded as its champion."""
    if (champions := read_champions(study.home)) is not None:
        return champions.get(study.params.name, bundle) == bundle
    # Earlier releases kept no record, but DVC notes each stage that has finished.
    lock = study.root / "dvc.lock"
    registered = lock.exists() and re.search(rb"(?m)^  register:", lock.read_bytes())
    traces = study.home / CHAMPION_FILE, study.cache / "registered.txt"
    return not (registered or any(trace.exists() for trace in traces))


def summary_tags(metrics: Mapping[str, float], latency_ms: float) -> dict[str, str]:
    """Scores stored as tags on the version, so that listing versions needs no query per run."""
    parts, names = ("oof", "test", "external", "alone_oof", "alone_external"), ("auc", "accuracy")
    shown = {
        key: round(metrics[key], 4) for p in parts for n in names if (key := f"{p}_{n}") in metrics
    }
    return {"scores": json.dumps(shown), "latency_ms": f"{latency_ms:.1f}"}
