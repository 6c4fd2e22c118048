"""Logging a study's result and registering its bundle. Doing it again changes nothing."""

import hashlib
import json
import re
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lesionboard.console import say
from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.titles import OUT_OF_FOLD_CUT_OFF, title
from lesionboard.inference.manifest import FILE_NAME, read_manifest
from lesionboard.lifecycle.model_card import model_card, scoring_caveat, set_name
from lesionboard.spec import fingerprint
from lesionboard.study.create import git
from lesionboard.study.outputs import Study, data_hash
from lesionboard.tracking.champion import CHAMPION_FILE, read_champions
from lesionboard.tracking.location import REGISTER_LOCK
from lesionboard.tracking.packaging import log_model
from lesionboard.tracking.registry import ALIAS_PENDING_TAG, CHAMPION, HOW_TO_CHOOSE, Registry
from lesionboard.tracking.runs import MemberLog, RunLog
from lesionboard.tracking.sketch import TEST_SKETCH, lowest_hashes, share_test_cases
from lesionboard.tracking.store import Store, clear_errors


def bundle_hash(bundle: Path) -> str:
    """The manifest's hash, which covers the whole bundle since blobs are named by content."""
    return hashlib.sha256((bundle / FILE_NAME).read_bytes()).hexdigest()[:24]


def register(study: Study) -> str:
    """Returns the version that holds the study's bundle."""
    findings, name = study.read("findings.json", Findings), study.params.name
    tested = [case for case, _ in study.held_out()["test"]]
    identity = {
        "bundle": bundle_hash(study.bundle),
        "data_hash": data_hash(study.cases.internal),
        "test_hash": data_hash(tested) if tested else "",
    }
    params = _params(study)
    measured = findings.model_dump(include={"members", "ensembles"}), findings.metrics()
    result = fingerprint(identity, params, study.plan.members, measured, study.params.log_report)
    commit = git(study.root, "rev-parse", "HEAD")
    tags = identity | {"mlflow.source.git.commit": commit, "mlflow.source.name": "lesionboard"}
    tags["git_dirty"] = str(
        bool(git(study.root, "status", "--porcelain", "params.yaml", "data.dvc"))
    )

    with clear_errors(), FileLock(study.home / REGISTER_LOCK):
        store = Store(study.home)
        registry, log = Registry(store, name), RunLog(store, name, result, tags)
        log.clear_cut_short()
        versions = registry.versions()
        version = next((v for v in versions if v.tags.get("bundle") == identity["bundle"]), None)
        # Create the version only after its run has finished, so that it never points to a partial
        # run.
        run = log.existing()
        fresh = run is None
        if run is None:
            with log.parent(findings, params, _member_logs(study)) as run:
                if study.params.log_report:
                    store.client.log_artifacts(run, str(study.report.parent), "report")
        if version is None:
            log_model(store, run, study.bundle)
            identity |= {TEST_SKETCH: lowest_hashes(case.digest for case in tested)}
            scored = 1 + sum(share_test_cases(identity, earlier.tags) for earlier in versions)
            manifest = read_manifest(study.bundle)
            assessed = [
                (part, way, assessment)
                for way, own in (findings.ways or {manifest.headline: findings}).items()
                for part, assessment in own.assessments.items()
            ]
            scores = {set_name(manifest, part, way): a.summary for part, way, a in assessed}
            notes = [f"Data hash: {identity['data_hash']}"]
            notes += [f"Versions scored on these test cases, up to this one: {scored}"] * bool(
                tested
            )
            if findings.operating_point:
                notes.append(OUT_OF_FOLD_CUT_OFF)
            notes += [
                f"The finder, {title(part)}: {a.finder}" for part, _, a in assessed if a.finder
            ]
            card = model_card(manifest, scores, notes) + scoring_caveat(manifest)
            summary = summary_tags(findings.metrics(), findings.latency_ms)
            version = registry.get(registry.add(run, card, identity | summary))
        if fresh or ALIAS_PENDING_TAG in version.tags or registry.is_untouched():
            registry.assign_alias(
                version.version, may_promote=_may_promote(study, identity["bundle"])
            )
        registry.record_champion()
        if CHAMPION not in registry.aliases():
            say(
                f"Version {version.version} of {name} is not known to have been promoted, so there "
                f"is no champion. Restore the registry if it was lost, or {HOW_TO_CHOOSE}."
            )
        return version.version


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


def _params(study: Study) -> dict[str, Any]:
    """The parameters to log, without the data section and the site, which may identify people."""
    keys = {"seed", "scale", "budget_minutes", "final_model", "trust", "ensemble"}
    finder = {"finder": study.plan.finder.describe()} if study.plan.finder else {}
    return (
        study.params.model_dump(mode="json", include=keys)
        | finder
        | {
            "folds": study.params.split.folds,
            "regions": study.plan.regions,
            "training_cases": len(study.plan.cases),
            "classes": ", ".join(study.plan.classes),
            "positive_class": read_manifest(study.bundle).positive_class,
        }
    )


def _member_logs(study: Study) -> dict[str, MemberLog]:
    logs = {}
    for name, trained in study.trained.members.items():
        # Each epoch's mean over the folds that reached it.
        epochs = [
            [record for record in records if record] for records in zip_longest(*trained.histories)
        ]
        keys = epochs[0][0] if epochs else {}
        curves = {
            f"epoch_{k}": [float(np.mean([r[k] for r in records])) for records in epochs]
            for k in keys
        }
        metrics = trained.model_dump(include={"fit_seconds", "consistency"}, exclude_none=True)
        logs[name] = MemberLog(study.plan.members[name].model_dump(mode="json"), metrics, curves)
    return logs
