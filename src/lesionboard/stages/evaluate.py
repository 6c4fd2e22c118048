"""Scores the saved bundle on the test set and on each external set."""

import json
import time
from itertools import compress
from pathlib import Path
from statistics import median

import numpy as np

from lesionboard.console import progress, say
from lesionboard.data.case import Case
from lesionboard.data.table import write_table
from lesionboard.ensemble.records import Assessment
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.curves import roc_curve
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.inference.batch import as_array, predict_all
from lesionboard.inference.decision import by_suspicion
from lesionboard.inference.engine import Engine
from lesionboard.inference.model import Model, Prediction
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import in_threads
from lesionboard.study.outputs import Chosen, Study

TIMED_CASES = 9


def run(root: Path) -> None:
    study = Study(root)
    model, chosen = Model(study.bundle), study.read("ensemble.json", Chosen)
    findings = chosen.findings
    for part, flagged in study.held_out().items():
        if flagged and (assessment := _assess(study, model, chosen, part, flagged)):
            findings.assessments[part] = assessment
    study.write(
        "findings.json", findings.model_copy(update={"latency_ms": _latency_ms(study, model)})
    )
    (root / "metrics.json").write_text(json.dumps(findings.metrics(), indent=1) + "\n")
    _write_plots(root / "plots", findings.classes, findings.assessments["oof"])


def _assess(
    study: Study, model: Model, chosen: Chosen, part: str, flagged: list[tuple[Case, bool]]
) -> Assessment | None:
    cases, known_leaks = zip(*flagged, strict=True)
    held = HeldOut.of([model], cases, f"the {part} set", known_leaks, study.plan.regions)
    if not held.fresh:
        say(f"No {part} score: every case shares a patient or a picture with the training set.")
        return None
    with progress(f"Scoring the {part} set") as update:
        predictions = predict_all(model, held.cases, study.work.load, update)
    fresh = list(compress(predictions, ~held.leaks))
    return chosen.findings.assess(
        held.score(model, predictions),
        Cohort.of(held.fresh, model.classes, model.manifest.positive_class),
        as_array(fresh),
        _best_member(study, model, chosen, held.fresh, fresh),
        title=None if part == "test" else cases[0].dataset,
    )


def _best_member(
    study: Study, model: Model, chosen: Chosen, cases: list[Case], predictions: list[Prediction]
) -> np.ndarray:
    name = chosen.findings.members[0].name
    if name in predictions[0].members:
        raw = [list(prediction.members[name].values()) for prediction in predictions]
    else:
        predictor, engine = (
            study.trained.members[name].predictor,
            Engine(study.work.blobs, model.engine.precision).for_many(len(cases)),
        )
        positive = model.manifest.positive_class
        index = model.classes.index(positive) if positive else None

        def answer(case: Case) -> list[float]:
            findings = study.work.load(case).findings
            shares = np.array([predictor.predict(Inputs(scan, engine)) for scan in findings])
            return shares[by_suspicion(shares, index)[0]].tolist()

        raw = list(in_threads(answer, cases))
    return chosen.best_member_calibration(np.array(raw))


def _latency_ms(study: Study, model: Model) -> float:
    times = []
    for case in study.training_cases[:TIMED_CASES]:
        scan, started = study.work.load(case), time.perf_counter()
        model.classify(model.inputs(scan))
        times.append(1000 * (time.perf_counter() - started))
    return round(median(times), 1)


def _write_plots(folder: Path, classes: list[str], assessment: Assessment) -> None:
    folder.mkdir(exist_ok=True)
    labels, probabilities = np.array(assessment.labels), np.array(assessment.probabilities)
    # All classes against the rest, pooled into one curve.
    curve = roc_curve(np.eye(len(classes), dtype=bool)[labels], probabilities)
    if (positive := assessment.summary.positive_class) is not None:
        curve = roc_curve(
            labels == classes.index(positive), probabilities[:, classes.index(positive)]
        )
    write_table(
        folder / "roc.csv", ["false_positive_rate", "sensitivity"], np.round(curve, 4).T.tolist()
    )
    pairs = sorted(
        (classes[a], classes[p]) for a, p in zip(labels, assessment.predicted, strict=True)
    )
    write_table(folder / "confusion.csv", ["actual", "predicted"], pairs)
