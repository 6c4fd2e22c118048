"""`lesionboard ensemble`: the ensemble study, for models that were trained anywhere."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from lesionboard.data.table import write_table
from lesionboard.ensemble.findings import findings_of
from lesionboard.ensemble.predictions import read_predictions
from lesionboard.ensemble.records import BEST_MEMBER, Assessment, Findings
from lesionboard.ensemble.selection import select
from lesionboard.ensemble.settings import Ensembling
from lesionboard.errors import DataError, ParamsError, suggestion
from lesionboard.evaluation.metrics import choose_positive
from lesionboard.evaluation.summary import score
from lesionboard.report.page import Context, write_report
from lesionboard.runtime import Progress, quietly
from lesionboard.spec import fingerprint
from lesionboard.tracking.location import REGISTER_LOCK
from lesionboard.tracking.runs import RunLog
from lesionboard.tracking.store import Store, clear_errors

PAPER_COMBINERS = ("soft", "weighted", "weighted_hard", "stack_lightgbm")


def combine(
    path: Path, out: Path, settings: Ensembling, positive: str | None, progress: Progress = quietly
) -> Findings:
    given = read_predictions(path)
    everyone, test = given.cohort, given.is_test
    everyone.positive = choose_positive(everyone.classes, positive)
    cohort, pool = (
        everyone.subset(~test),
        replace(given.pool, probabilities=given.pool.probabilities[~test]),
    )
    if len(np.unique(cohort.labels)) < 2:
        raise DataError(f"{path.name} needs validation cases of at least two classes to choose on")
    for name in {name for fixed in settings.fixed.values() for name in fixed.members} - set(
        pool.names
    ):
        raise ParamsError(f"Unknown member {name!r}: {suggestion(name, pool.names)}")
    folds = None if given.folds is None else given.folds[~test]
    if folds is not None and len(set(zip(cohort.patients, folds, strict=True))) > len(
        set(cohort.patients)
    ):
        folds = None  # they split patients, so new ones are dealt
    selection = select(pool, cohort.labels, cohort.patients, folds, settings, progress=progress)
    findings = findings_of(selection, pool, cohort, settings)

    chosen, best = (
        selection.standings[name].calibration(
            selection.candidates[name].predict(given.pool.probabilities)
        )
        for name in (selection.chosen, BEST_MEMBER)
    )
    clean = test & ~np.isin(everyone.patients, cohort.patients)
    notes = []
    if clean.any():
        assessment = Assessment.of(everyone.subset(clean), chosen[clean], best[clean])
        if leaks := int((test & ~clean).sum()):
            left_out = {"from patients who are among the validation cases": leaks}
            with_leaks = score(everyone.subset(test), chosen[test])
            assessment = assessment.model_copy(
                update={"left_out": left_out, "with_leaks": with_leaks}
            )
        findings.assessments["test"] = assessment
    elif test.any():
        notes.append(
            "No test score is given: every test patient is among the validation cases too."
        )
    chosen[~test] = selection.nested

    out.mkdir(parents=True, exist_ok=True)
    classes = everyone.classes
    rows = (
        [
            case,
            "test" if is_test else "validation",
            classes[label],
            classes[p.argmax()],
            *p.tolist(),
        ]
        for case, is_test, label, p in zip(given.cases, test, everyone.labels, chosen, strict=True)
    )
    header = ["case", "split", "label", "prediction", *(f"p_{name}" for name in classes)]
    write_table(out / "combined.csv", header, rows)
    (out / "findings.json").write_text(findings.model_dump_json(), encoding="utf-8")
    (out / "metrics.json").write_text(json.dumps(findings.metrics(), indent=1))
    write_report(out, findings, Context(title=path.stem, notes=notes))
    with clear_errors(), FileLock(out / REGISTER_LOCK):
        log = RunLog(Store(out), "lesionboard-ensemble", fingerprint(findings), {})
        log.clear_cut_short()
        if not log.existing():
            with log.parent(findings, {"ensemble": settings.model_dump(mode="json")}, {}):
                pass
    return findings
