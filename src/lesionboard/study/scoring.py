"""Scoring a model on any labelled set."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionboard.bundle.batch import as_array, predict_all, trust_scores
from lesionboard.bundle.model import Model
from lesionboard.bundle.seen import was_seen
from lesionboard.data.case import Case
from lesionboard.data.decode import read_entry
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import Reading, raise_fatal
from lesionboard.data.readers import read_data
from lesionboard.data.tissue import TissueTask, patch_entries
from lesionboard.evaluation.cohorts import cohort_of, unscorable
from lesionboard.evaluation.summary import Scores, Summary, score, summarise
from lesionboard.runtime import Progress, quietly


class Evaluation(Summary):
    model: dict[str, str | None]
    trust: dict[str, float]
    left_out: dict[str, int]  # by reason
    with_training_cases: Scores | None
    notes: list[str]


def labelled_cases(model: Model, data: Path, reading: Reading) -> tuple[list[Case], Counter[str]]:
    """The cases that the model can be scored on, and why the others cannot."""
    listing = read_data(data, reading)
    found = ingest(listing.entries)
    raise_fatal(listing.problems + found.problems)
    cases = found.cases
    if window := model.manifest.tissue_window:
        task = TissueTask(window=window)
        cases = ingest(
            [e for case in cases for e in patch_entries(case, read_entry(case)[0], task)]
        ).cases
    reasons = unscorable(cases, model.classes, model.manifest.needs, str(data))
    return [c for c, reason in zip(cases, reasons, strict=True) if not reason], Counter(
        filter(None, reasons)
    )


def trained_on(model: Model, cases: Sequence[Case]) -> np.ndarray:
    return was_seen(model.engine.blobs.get(model.manifest.seen), cases)


def evaluate(
    model: Model, data: Path, reading: Reading, progress: Progress = quietly
) -> Evaluation:
    cases, left_out = labelled_cases(model, data, reading)
    predictions = predict_all(model, cases, progress=progress)
    cohort, probabilities = (
        cohort_of(cases, model.classes, model.manifest.positive_class),
        as_array(predictions),
    )
    fresh = ~trained_on(model, cases)
    notes = [
        "A model holds no patient ids, so a training patient is recognised only by a shared picture."
    ]
    if not fresh.any():
        notes.append(
            "The model was trained on every one of these patients: the scores are no test of it."
        )
        fresh[:] = True
    elif not fresh.all():
        left_out["from patients that the model was trained on"] = int((~fresh).sum())
    return Evaluation(
        **dict(summarise(cohort.subset(fresh), probabilities[fresh])),
        model={"name": model.name, "version": model.version},
        trust=trust_scores(cohort.subset(fresh), [predictions[i] for i in np.flatnonzero(fresh)]),
        left_out=left_out,
        with_training_cases=None if fresh.all() else score(cohort, probabilities),
        notes=notes,
    )
