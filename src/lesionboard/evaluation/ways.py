"""Held-out cases answered in each way that a model has: with their regions, and from the image alone."""

from collections.abc import Callable, Sequence

from lesionboard.data.case import Case, Scan
from lesionboard.data.clinical import Facts
from lesionboard.data.decode import read_alone
from lesionboard.data.listing import raise_fatal, unusable
from lesionboard.data.profile import usable_region
from lesionboard.errors import DataError
from lesionboard.evaluation.finding import FinderScores, finder_scores, match_marks
from lesionboard.inference.answers import Prediction
from lesionboard.inference.batch import reader
from lesionboard.inference.manifest import Manifest, Way
from lesionboard.inference.model import Model
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import Progress, in_threads, quietly

Load = Callable[[Case], Scan]


def ways_for(manifest: Manifest, cases: Sequence[Case]) -> list[Way]:
    """The ways to score these cases, headline first. Regions that hint at the label are no headline."""
    if manifest.finder is None:
        return ["given"]
    if all(case.region == "none" for case in cases):
        return ["alone"]
    return ["alone", "given"] if usable_region(cases, "auto") == "none" else manifest.ways


def inputs_in(way: Way, case: Case, supplied: Inputs) -> Inputs:
    return supplied.of(read_alone(case, lambda _: supplied.scan)) if way == "alone" else supplied


def predict_ways(
    model: Model,
    cases: Sequence[Case],
    ways: Sequence[Way],
    load: Load | None = None,
    progress: Progress = quietly,
) -> dict[Way, list[Prediction]]:
    """The ways share each case's whole-image work."""
    engine, load = model.engine.for_many(len(cases)), load or reader()

    def one(case: Case) -> list[Prediction] | DataError:
        facts = Facts.of(case)
        try:
            if case.region == "none" and model.manifest.finder:
                alone = model.inputs(read_alone(case, load), engine)
                return [model.classify(alone, facts)] * len(ways)
            supplied = model.inputs(load(case), engine)
            return [model.classify(inputs_in(way, case, supplied), facts) for way in ways]
        except DataError as error:
            return error

    answers, problems = [], []
    for done, (case, result) in enumerate(zip(cases, in_threads(one, cases), strict=True), 1):
        progress(done, len(cases))
        if isinstance(result, DataError):
            problems.append(unusable(case.image, result))
        else:
            answers.append(result)
    raise_fatal(problems)
    return {way: [each[index] for each in answers] for index, way in enumerate(ways)}


def score_finder(
    model: Model, cases: Sequence[Case], alone: Sequence[Prediction], load: Load | None = None
) -> FinderScores | None:
    outlines = [[f.outline for f in prediction.findings if f.outline] for prediction in alone]
    return finder_scores(
        match_marks(cases, outlines, load or reader(), model.manifest.normal_class, stored=True)
    )
