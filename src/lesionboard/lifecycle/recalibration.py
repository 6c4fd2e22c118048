"""A new version, with calibration and threshold refitted on a sample from another hospital."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from lesionboard.blobs import Blobs
from lesionboard.data.reading import Reading
from lesionboard.ensemble.settings import Trust
from lesionboard.ensemble.thresholds import cross_fitted
from lesionboard.errors import DataError, ParamsError
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.evaluation.summary import score
from lesionboard.evaluation.ways import predict_ways
from lesionboard.inference.manifest import write_bundle
from lesionboard.inference.seen import seen_hashes
from lesionboard.learners.folds import assign_folds
from lesionboard.lifecycle.model_card import model_card, set_name
from lesionboard.lifecycle.refitting import FEWEST_OF_A_CLASS, Refitting
from lesionboard.lifecycle.register import offer, summary_tags
from lesionboard.lifecycle.scoring import usable_cases
from lesionboard.study.outputs import data_hash
from lesionboard.tracking.registry import Registry

FOLDS = 5


def recalibrate(
    registry: Registry, alias: str, data: Path, reading: Reading, sensitivity: float | None
) -> str:
    """Returns the new version, which becomes the challenger."""
    base = registry.get(alias)
    model = registry.load(base.version)
    old = model.manifest
    if sensitivity and not old.positive_class:
        raise ParamsError(
            "A sensitivity needs a positive class, and this model has none: set positive_class in "
            "params.yaml, and run the study again"
        )
    cases = HeldOut.of([model], usable_cases([model], data, reading), str(data)).fresh
    counts = Counter((case.label or "").casefold() for case in cases)
    for name in model.classes:
        if counts[name.casefold()] < FEWEST_OF_A_CLASS:
            raise DataError(
                f"Recalibration needs {FEWEST_OF_A_CLASS} cases of each class that the model was not "
                f"trained on, and {name!r} has {counts[name.casefold()]}: add more"
            )
    cohort = Cohort.of(cases, model.classes, old.positive_class)
    folds = assign_folds(cohort.labels, cohort.patients, FOLDS)
    if folds.max() == 0:
        raise DataError("Recalibration needs cases of several patients: add more")
    target = sensitivity or old.decision.target_sensitivity
    trust = Trust(target_sensitivity=target, coverage=old.decision.coverage)
    # The way with regions is refitted only on a sample where every case has one.
    outlined = all(case.region != "none" for case in cases)
    ways = [way for way in old.ways if way == "alone" or outlined or not old.finder]

    with tempfile.TemporaryDirectory() as scratch:
        bundle, blobs = Path(scratch), Blobs(Path(scratch, "blobs"))
        changes: dict[str, Any] = {
            "seen": blobs.put(seen_hashes(cases, model.engine.blobs.get(old.seen)))
        }
        scores, refit = {}, Refitting(cohort, folds, trust, blobs)
        for way, predictions in predict_ways(model, cases, ways).items():
            refitted, held_out = refit(old.answering(way), model.engine, predictions)
            changes |= (
                {"alone": old.alone.model_copy(update=refitted)}
                if way == "alone" and old.alone
                else refitted
            )
            scores[set_name(old, "sample, cross-fitted", way)] = score(
                cross_fitted(cohort, held_out, folds, target), held_out
            )
        manifest = old.model_copy(update=changes)
        write_bundle(bundle, manifest, [model.engine.blobs])
        headline = next(iter(scores.values()))
        return offer(
            registry,
            bundle,
            "recalibration",
            about=f"Recalibrates version {base.version} on {len(cases)} new cases.",
            card=model_card(manifest, scores, [f"Recalibrates version {base.version}"]),
            tags={"data_hash": data_hash(cases, list(old.variables)), "recalibrates": base.version},
            metrics={f"sample_{name}": each.value for name, each in headline.metrics.items()},
            summary=summary_tags({}, float(base.tags.get("latency_ms", 0))),
        )
