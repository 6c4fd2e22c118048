"""Scoring a model on any labelled set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from lesionboard.console import say
from lesionboard.data.case import Case
from lesionboard.data.clinical import absence_note
from lesionboard.data.decode import read_entry
from lesionboard.data.ingest import ingest
from lesionboard.data.labels import spell_as
from lesionboard.data.listing import leave_out_unusable, raise_fatal
from lesionboard.data.opinions import check_readers
from lesionboard.data.people import check_sides
from lesionboard.data.readers.data_sets import read_data
from lesionboard.data.reading import Reading
from lesionboard.data.tissue import TissueTask, patch_entries
from lesionboard.evaluation.finding import FinderScores
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.evaluation.summary import Scores, Summary
from lesionboard.evaluation.ways import predict_ways, score_finder, ways_for
from lesionboard.inference.decision import OperatingPoint
from lesionboard.inference.manifest import Way
from lesionboard.inference.model import Model
from lesionboard.lifecycle.remembered import for_models
from lesionboard.runtime import Progress, quietly

MANY_UNFAMILIAR = 0.1


class WayScores(Summary):
    way: Way | None  # None for a model with no finder
    operating_point: OperatingPoint | None
    lesion_operating_point: OperatingPoint | None
    trust: dict[str, float]
    with_training_cases: Scores | None


class Evaluation(WayScores):
    model: dict[str, str | None]
    other_way: WayScores | None
    finder: FinderScores | None
    left_out: dict[str, int]  # by reason
    notes: list[str]


def labelled_cases(
    models: Sequence[Model], data: Path, reading: Reading
) -> tuple[list[Case], Counter[str]]:
    """The cases for the first model's task, and a count of the others by cause."""
    model = models[0]
    listing = read_data(data, for_models(reading, *(each.manifest for each in models)))
    spell_as(listing.entries, model.classes)
    search = all(each.manifest.finder for each in models)
    found = ingest([replace(entry, search_frames=search) for entry in listing.entries])
    problems, cases = listing.problems + found.problems, found.cases
    left_out = listing.left_out + leave_out_unusable(problems, reading)
    if not cases:
        raise_fatal(problems)
    check_sides(cases)
    variables = {name: kind for each in models for name, kind in each.manifest.variables.items()}
    if note := absence_note(cases, variables, str(data)):
        say(note)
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
    check_readers(cases, reading.required_readers)
    held = HeldOut.of([model], cases, str(data))
    notes = [
        "A model holds no patient ids, so a training patient is recognised only by a shared picture."
    ]
    if held.leaks.all():
        notes.append(
            "The model was trained on every one of these cases: the scores are no test of it."
        )
        held = replace(held, leaks=~held.leaks)
    manifest = model.manifest
    answers = predict_ways(model, held.cases, ways_for(manifest, held.cases), progress=progress)
    scores = {way: held.score(model, predictions) for way, predictions in answers.items()}
    headline, *others = (
        WayScores(
            **dict(own.summary),
            way=way if manifest.finder else None,
            operating_point=manifest.answering(way).operating_point,
            lesion_operating_point=manifest.answering(way).lesion_operating_point,
            trust=own.trust,
            with_training_cases=own.with_leaks,
        )
        for way, own in scores.items()
    )
    if (share := headline.trust["unfamiliar_scanner"]) >= MANY_UNFAMILIAR:
        notes.append(
            f"{share:.0%} of these images seem to come from an unfamiliar scanner: `lesionboard "
            "recalibrate` refits the probabilities and the cut-off on a sample of them."
        )
    finder = None
    if "alone" in answers:
        finder = score_finder(model, held.fresh, list(compress(answers["alone"], ~held.leaks)))
    left_out = {f"({cause})": count for cause, count in unread.items()}
    return Evaluation(
        **dict(headline),
        model={"name": model.name, "version": model.version},
        other_way=next(iter(others), None),
        finder=finder,
        left_out=left_out | next(iter(scores.values())).left_out,
        notes=notes,
    )
