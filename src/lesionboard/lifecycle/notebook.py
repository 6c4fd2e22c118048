"""Completing a pipeline's run: its results, its figures, and what it was made from."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from lesionboard.ensemble.records import Findings
from lesionboard.inference.manifest import read_manifest
from lesionboard.report.case_table import CASE_TABLE
from lesionboard.study.lineage import counts_of, lineage_files, logged_params
from lesionboard.study.outputs import Study, data_hash
from lesionboard.tracking.inputs import DataSet, log_inputs
from lesionboard.tracking.journal import PIPELINE
from lesionboard.tracking.location import COMMIT_TAG
from lesionboard.tracking.results import MemberLog, log_findings
from lesionboard.tracking.runs import RunLog
from lesionboard.tracking.store import Store

# The texture figure is left out, as each of its points is a case.
AGGREGATE_FIGURES = (
    "roc",
    "confusion",
    "reliability",
    "referral",
    "decision",
    "sizes",
    "correlation",
)


def run_params(study: Study) -> dict[str, Any]:
    finder = {"finder": study.plan.finder.describe()} if study.plan.finder else {}
    return (
        logged_params(study.params)
        | finder
        | {
            "regions": study.plan.regions,
            "training_cases": len(study.plan.cases),
            "classes": ", ".join(study.plan.classes),
            "positive_class": read_manifest(study.bundle).positive_class,
        }
    )


def write_up(store: Store, log: RunLog, study: Study, findings: Findings) -> None:
    run, client = log.run_id(PIPELINE), store.client
    log_findings(log, findings, run_params(study), _member_logs(study))
    files, dvc_hash = lineage_files(study.root)
    for name, text in files.items():
        client.log_text(run, text, f"lineage/{name}")
    log_inputs(store, run, _data_sets(study, dvc_hash, log.tags))
    titled = any(assessment.title for assessment in findings.assessments.values())
    for figure in (study.untitled_figures if titled else study.report.parent / "figures").glob(
        "*.svg"
    ):
        if figure.stem in AGGREGATE_FIGURES:
            client.log_artifact(run, str(figure), "figures")
    if study.params.log_report:
        for path in study.report.parent.iterdir():
            if path.name != CASE_TABLE:
                client.log_artifact(run, str(path), "report")


def _data_sets(study: Study, dvc_hash: str, tags: Mapping[str, str]) -> list[DataSet]:
    """Each is named by its role and its cases' hash, since its own name may be a hospital's."""
    parts = {"training": study.training_cases}
    parts |= {part: [case for case, _ in cases] for part, cases in study.held_out().items()}
    return [
        DataSet(
            f"{part}-{data_hash(cases)}",
            "training" if part == "training" else "evaluation",
            dvc_hash or data_hash(cases),
            tags[COMMIT_TAG],
            counts_of(cases, study.plan.classes) | {"data_hash": tags["data_hash"]},
        )
        for part, cases in parts.items()
        if cases
    ]


def _member_logs(study: Study) -> dict[str, MemberLog]:
    logs = {}
    for name, trained in study.trained.members.items():
        curves: dict[str, list[float]] = {}
        for records in zip_longest(*trained.histories, fillvalue={}):
            # Each epoch's mean over the folds that reached it.
            for key in dict.fromkeys(key for record in records for key in record):
                mean = np.mean([record[key] for record in records if key in record])
                curves.setdefault(f"epoch_{key}", []).append(float(mean))
        member = study.plan.members[name]
        logs[name] = MemberLog(
            f"{member.describe()}.",
            trained.fingerprint,
            member.model_dump(mode="json"),
            trained.model_dump(include={"fit_seconds", "consistency"}, exclude_none=True),
            curves,
        )
    return logs
