"""Scoring a model on any labelled set."""

from dataclasses import replace
from pathlib import Path

from lesionboard.bundle.batch import predict_all
from lesionboard.bundle.held_out import HeldOut
from lesionboard.bundle.model import Model
from lesionboard.data.case import Case
from lesionboard.data.decode import read_entry
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import Reading, raise_fatal
from lesionboard.data.readers import read_data
from lesionboard.data.tissue import TissueTask, patch_entries
from lesionboard.evaluation.summary import Scores, Summary
from lesionboard.portable.decision import OperatingPoint
from lesionboard.runtime import Progress, quietly


class Evaluation(Summary):
    model: dict[str, str | None]
    operating_point: OperatingPoint | None
    trust: dict[str, float]
    left_out: dict[str, int]  # by reason
    with_training_cases: Scores | None
    notes: list[str]


def labelled_cases(model: Model, data: Path, reading: Reading) -> list[Case]:
    listing = read_data(data, reading)
    found = ingest(listing.entries)
    raise_fatal(listing.problems + found.problems)
    cases = found.cases
    if window := model.manifest.tissue_window:
        task = TissueTask(window=window)
        cases = ingest(
            [e for case in cases for e in patch_entries(case, read_entry(case)[0], task)]
        ).cases
    return cases


def evaluate(
    model: Model, data: Path, reading: Reading, progress: Progress = quietly
) -> Evaluation:
    held = HeldOut.of([model], labelled_cases(model, data, reading), str(data))
    notes = [
        "A model holds no patient ids, so a training patient is recognised only by a shared picture."
    ]
    if held.leaks.all():
        notes.append(
            "The model was trained on every one of these cases: the scores are no test of it."
        )
        held = replace(held, leaks=~held.leaks)
    scores = held.score(model, predict_all(model, held.cases, progress=progress))
    return Evaluation(
        **dict(scores.summary),
        model={"name": model.name, "version": model.version},
        operating_point=model.manifest.operating_point,
        trust=scores.trust,
        left_out=scores.left_out,
        with_training_cases=scores.with_leaks,
        notes=notes,
    )
