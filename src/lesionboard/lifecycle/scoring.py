"""Scoring a model on any labelled set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lesionboard.console import say
from lesionboard.data.case import Case
from lesionboard.data.decode import read_entry
from lesionboard.data.ingest import ingest
from lesionboard.data.labels import spell_as
from lesionboard.data.listing import leave_out_unusable, raise_fatal
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.tissue import TissueTask, patch_entries
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.evaluation.summary import Scores, Summary
from lesionboard.inference.batch import predict_all
from lesionboard.inference.decision import OperatingPoint
from lesionboard.inference.model import Model
from lesionboard.lifecycle.remembered import for_models
from lesionboard.runtime import Progress, quietly


class Evaluation(Summary):
    model: dict[str, str | None]
    operating_point: OperatingPoint | None
    trust: dict[str, float]
    left_out: dict[str, int]  # by reason
    with_training_cases: Scores | None
    notes: list[str]


def labelled_cases(
    models: Sequence[Model], data: Path, reading: Reading
) -> tuple[list[Case], Counter[str]]:
    """The cases for the first model's task, and a count of the others by cause."""
    model = models[0]
    listing = read_data(data, for_models(reading, *(each.manifest for each in models)))
    spell_as(listing.entries, model.classes)
    found = ingest(listing.entries)
    problems, cases = listing.problems + found.problems, found.cases
    left_out = listing.left_out + leave_out_unusable(problems, reading)
    if not cases:
        raise_fatal(problems)
    if window := model.manifest.tissue_window:
        task = TissueTask(window=window)
        cases = ingest(
            [e for case in cases for e in patch_entries(case, read_entry(case)[0], task)]
        ).cases
    return cases, left_out


def usable_cases(models: Sequence[Model], data: Path, reading: Reading) -> list[Case]:
    """As `labelled_cases`, saying what is left out."""
    cases, left_out = labelled_cases(models, data, reading)
    for cause, count in left_out.items():
        say(f"Left out {count} case(s): {cause}.")
    return cases


def evaluate(
    model: Model, data: Path, reading: Reading, progress: Progress = quietly
) -> Evaluation:
    cases, unread = labelled_cases([model], data, reading)
    held = HeldOut.of([model], cases, str(data))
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
        left_out={f"({cause})": count for cause, count in unread.items()} | scores.left_out,
        with_training_cases=scores.with_leaks,
        notes=notes,
    )
