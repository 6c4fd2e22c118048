"""A bundle's scores on a study's test set and external sets, and its speed."""

import time
from itertools import compress
from statistics import median

import numpy as np

from lesionboard.console import progress, say
from lesionboard.data.case import Case
from lesionboard.ensemble.records import Assessment, Findings
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.finding import finder_scores
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.evaluation.levels import Level
from lesionboard.evaluation.ways import inputs_in, predict_ways, score_finder, ways_for
from lesionboard.inference.answers import Prediction
from lesionboard.inference.batch import as_array
from lesionboard.inference.decision import by_suspicion
from lesionboard.inference.engine import Engine
from lesionboard.inference.locating import locate
from lesionboard.inference.manifest import Way
from lesionboard.inference.model import Model
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import in_threads
from lesionboard.study.outputs import Chosen, Study

TIMED_CASES = 9


def assessed(study: Study, model: Model, chosen: Chosen) -> Findings:
    for part, flagged in study.held_out().items():
        for way, assessment in _assess(study, model, chosen, part, flagged).items():
            chosen.of(way).findings.assessments[part] = assessment
    for way in model.manifest.ways:
        parts = chosen.of(way).findings.assessments
        parts["oof"] = parts["oof"].model_copy(update={"cases": study.plan.cases})
    if chosen.alone:
        parts = chosen.alone.findings.assessments
        parts["oof"] = parts["oof"].model_copy(update={"finder": finder_scores(study.matches())})
    findings, *others = (
        chosen.of(way).findings.model_copy(update={"latency_ms": latency_ms(study, model, way)})
        for way in model.manifest.ways
    )
    return findings.model_copy(update={"other_way": next(iter(others), None)})


def _assess(
    study: Study, model: Model, chosen: Chosen, part: str, flagged: list[tuple[Case, bool]]
) -> dict[Way, Assessment]:
    if not flagged:
        return {}
    cases, known_leaks = zip(*flagged, strict=True)
    manifest = model.manifest
    needs = "none" if manifest.finder else study.plan.regions
    held = HeldOut.of([model], cases, f"the {part} set", known_leaks, needs)
    if not held.fresh:
        say(f"No {part} score: every case shares a patient or a picture with the training set.")
        return {}
    ways = ways_for(manifest, held.cases)
    with progress(f"Scoring the {part} set") as update:
        answers = predict_ways(model, held.cases, ways, study.work.load, update)
    every, assessments = study.cases.internal + study.cases.external, {}
    position = {id(case): index for index, case in enumerate(every)}
    for way, predictions in answers.items():
        own = held
        if way == "given" == manifest.headline and manifest.finder:
            # The headline must not profit from which cases have a region.
            own, predictions = held.with_regions(predictions)
        if not own.fresh:
            continue
        fresh = list(compress(predictions, ~own.leaks))
        assessment = chosen.of(way).findings.assess(
            own.score(model, predictions),
            Cohort.of(own.fresh, model.classes, manifest.positive_class),
            as_array(fresh),
            _best_member(study, model, chosen.of(way), way, own.fresh, fresh),
            title=None if part == "test" else cases[0].dataset,
            image_only=Level.of(fresh).image_only,
        )
        finder = score_finder(model, own.fresh, fresh, study.work.load) if way == "alone" else None
        assessments[way] = assessment.model_copy(
            update={"finder": finder, "cases": [position[id(case)] for case in own.fresh]}
        )
    return assessments


def _best_member(
    study: Study,
    model: Model,
    chosen: Chosen,
    way: Way,
    cases: list[Case],
    predictions: list[Prediction],
) -> np.ndarray:
    name, manifest = chosen.findings.members[0].name, model.manifest
    predictor = study.trained.members[name].predictor
    engine = Engine(study.work.blobs, model.engine.precision).for_many(len(cases))

    def answer(pair: tuple[Case, Prediction]) -> list[float]:
        case, prediction = pair
        if name in prediction.members:
            return list(prediction.members[name].values())
        inputs = inputs_in(way, case, Inputs(study.work.load(case), engine))
        shares = locate(manifest, inputs).shares(manifest, predictor)
        return shares[by_suspicion(shares, manifest.positive_index)[0]].tolist()

    raw = in_threads(answer, zip(cases, predictions, strict=True))
    return chosen.best_member_calibration(np.array(list(raw)))


def latency_ms(study: Study, model: Model, way: Way) -> float:
    times, cases = [], study.training_cases
    for case in sorted(cases, key=lambda case: case.region == "none")[:TIMED_CASES]:
        inputs = inputs_in(way, case, model.inputs(study.work.load(case)))
        started = time.perf_counter()
        model.classify(inputs)
        times.append(1000 * (time.perf_counter() - started))
    return round(median(times), 1)
