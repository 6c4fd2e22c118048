"""`lesionboard ensemble`: the ensemble study, for models that were trained anywhere."""

import hashlib
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from lesionboard.console import say
from lesionboard.data.table import write_table
from lesionboard.ensemble.findings import findings_of
from lesionboard.ensemble.predictions import read_predictions
from lesionboard.ensemble.records import BEST_MEMBER, Findings
from lesionboard.ensemble.selection import select
from lesionboard.ensemble.settings import Ensembling, Trust
from lesionboard.errors import DataError, ParamsError, suggestion
from lesionboard.evaluation.held_out import score_held_out
from lesionboard.evaluation.positive import choose_positive, no_positive_class
from lesionboard.lifecycle.out_folder import check_out_folder, filling
from lesionboard.report.page import Context, write_report
from lesionboard.runtime import Progress, quietly
from lesionboard.spec import fingerprint
from lesionboard.tracking.journal import PIPELINE
from lesionboard.tracking.location import REGISTER_LOCK
from lesionboard.tracking.results import COMPLETE_TAG, finished_run, log_findings
from lesionboard.tracking.runs import RunLog
from lesionboard.tracking.store import Store, clear_errors

PAPER_COMBINERS = ("soft", "weighted", "weighted_hard", "stack_lightgbm")


def combine(
    path: Path,
    out: Path,
    settings: Ensembling,
    trust: Trust,
    positive: str | None,
    progress: Progress = quietly,
) -> Findings:
    started = time.time()
    check_out_folder(out)
    given = read_predictions(path)
    everyone, test = given.cohort, given.is_test
    everyone.positive = choose_positive(everyone.classes, positive)
    notes = [] if everyone.positive else [no_positive_class(everyone.classes, "--positive-class")]
    cohort, pool = (
        everyone.subset(~test),
        replace(given.pool, probabilities=given.pool.probabilities[~test]),
    )
    if len(np.unique(cohort.labels)) < 2:
        raise DataError(f"{path.name} needs validation cases of at least two classes to choose on")
    if cohort.positive and cohort.positive_index not in cohort.labels:
        raise DataError(f"{path.name} needs validation cases of {cohort.positive} to set a cut-off")
    for name in {name for fixed in settings.fixed.values() for name in fixed.members} - set(
        pool.names
    ):
        raise ParamsError(f"Unknown member {name!r}: {suggestion(name, pool.names)}")
    folds = None if given.folds is None else given.folds[~test]
    if folds is not None and (folds == "").any():
        folds = None
    selection = select(pool, cohort.labels, cohort.patients, folds, settings, progress=progress)
    findings = findings_of(selection, pool, cohort, settings, trust.target_sensitivity)

    chosen, best = (
        selection.standings[name].calibration(
            selection.candidates[name].predict(given.pool.probabilities)
        )
        for name in (selection.chosen, BEST_MEMBER)
    )
    everyone, leaks = everyone.at(findings.threshold), np.isin(everyone.patients, cohort.patients)
    if (clean := test & ~leaks).any():
        scores = score_held_out(everyone.subset(test), chosen[test], leaks[test])
        findings.assessments["test"] = findings.assess(
            scores, everyone.subset(clean), chosen[clean], best[clean]
        )
    elif test.any():
        notes.append(
            "No test score is given: every test patient is among the validation cases too."
        )
    for part, rows_of_part in (("oof", ~test), ("test", clean)):
        if own := findings.assessments.get(part):
            own.cases.extend(np.flatnonzero(rows_of_part).tolist())
    chosen[~test] = selection.nested
    predicted = everyone.decide(chosen)
    predicted[~test] = findings.assessments["oof"].predicted

    classes = everyone.classes
    rows = (
        [
            case,
            "test" if test[row] else "validation",
            classes[label],
            classes[predicted[row]],
            *chosen[row].tolist(),
            classes[chosen[row].argmax()],
        ]
        for row, (case, label) in enumerate(zip(given.cases, everyone.labels, strict=True))
    )
    shares = [f"p_{name}" for name in classes]
    header = ["case", "split", "label", "prediction", *shares, "most_probable"]
    with filling(out) as scratch:
        write_table(scratch / "combined.csv", header, rows)
        (scratch / "findings.json").write_text(findings.model_dump_json(), encoding="utf-8")
        (scratch / "metrics.json").write_text(json.dumps(findings.metrics(), indent=1))
        identity = {
            "SHA-256 of the predictions": hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        }
        write_report(scratch, findings, Context(path.stem, notes, identity, given.cases))
    with clear_errors(), FileLock(out / REGISTER_LOCK):
        log = RunLog(Store(out), "lesionboard-ensemble", result := fingerprint(findings))
        if not finished_run(log, result):
            log.start(PIPELINE, f"ensemble study {result[:6]}", {}, at=started)
            params = {"ensemble": settings.model_dump(mode="json"), "trust": trust.model_dump()}
            log_findings(log, findings, params, {})
            log.client.log_artifacts(log.run_id(PIPELINE), str(out / "figures"), "figures")
            log.write(PIPELINE, tags={COMPLETE_TAG: result})
            log.end(PIPELINE)
    for note in notes:
        say(note)
    return findings
