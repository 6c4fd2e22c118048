"""Promotion: challenger against champion, on patients that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import raise_fatal
from lesionboard.data.reading import Reading
from lesionboard.errors import DataError, ModelError
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.held_out_cases import HeldOut
from lesionboard.evaluation.significance import Comparison, compare
from lesionboard.evaluation.titles import title
from lesionboard.evaluation.ways import predict_ways, ways_for
from lesionboard.inference.answers import Prediction
from lesionboard.inference.batch import as_array
from lesionboard.inference.manifest import Way
from lesionboard.inference.model import Model
from lesionboard.lifecycle.models import ADDRESS
from lesionboard.lifecycle.scoring import usable_cases
from lesionboard.study.outputs import Study
from lesionboard.tracking.registry import CHALLENGER, CHAMPION, Registry

FEWEST_PATIENTS = 10


@dataclass
class Promotion:
    version: str
    replaced: str | None
    evidence: str
    comparison: Comparison | None


def promote(
    registry: Registry,
    reference: str | Path,
    version: str | None,
    data: Path | None,
    reading: Reading,
    force: str | None,
) -> Promotion:
    """`force` is the reason for promoting whatever the comparison says."""
    challenger, current = registry.load(version or CHALLENGER), registry.aliases().get(CHAMPION)
    assert challenger.version
    if current == challenger.version:
        raise ModelError(f"Version {current} is the champion already: name another with --version")
    challenger.warm_up()
    evidence, comparison = "there was no champion", None
    try:
        if current:
            evidence, comparison = _contest(
                challenger, registry.load(current), reference, data, reading
            )
    except ModelError as refusal:
        if not force:
            raise ModelError(
                f"Version {challenger.version} is not promoted: {refusal}; or use --force REASON"
            ) from refusal
        evidence = str(refusal)
    registry.set_champion(
        challenger.version, f"Forced: {force}. Comparison: {evidence}" if force else evidence
    )
    return Promotion(challenger.version, current, evidence, comparison)


def _contest(
    challenger: Model, champion: Model, reference: str | Path, data: Path | None, reading: Reading
) -> tuple[str, Comparison]:
    models = challenger, champion
    if challenger.classes != champion.classes:
        raise ModelError("the two have different classes, so no comparison is fair")
    if data:
        cases = usable_cases(models, data, reading)
    elif ADDRESS.fullmatch(str(reference)):
        raise ModelError("there are no cases to compare on: give --data")
    else:
        cases = _test_cases(Study(Path(reference)))
    try:
        cases = HeldOut.of(models, cases, "the comparison").fresh
    except DataError as error:
        raise ModelError(str(error)) from error
    patients = len({case.person for case in cases})
    unit = "patients" if all(case.patient for case in cases) else "independent cases"
    if patients < FEWEST_PATIENTS or len({case.label for case in cases}) < 2:
        raise ModelError(
            f"a fair comparison needs {FEWEST_PATIENTS} {unit} of two or more classes that neither "
            f"model was trained on, and there are {patients}: give more with --data"
        )
    ways = _shared_ways(models, cases)
    answers = [predict_ways(m, cases, ways if m.manifest.finder else ["given"]) for m in models]
    cohort, two_classes = Cohort.of(cases, challenger.classes, None), len(challenger.classes) == 2
    name = "AUC" if two_classes else "accuracy by the most probable class"
    lesions = cohort.examinations() if any(model.manifest.examiner for model in models) else []
    if (
        not any(len(rows) > 1 for rows in lesions)
        or len({cohort.labels[r[0]] for r in lesions}) < 2
    ):
        lesions = []
    else:
        cohort, name = cohort.subset([rows[0] for rows in lesions]), f"{name} by lesion"

    def shares(model: Model, own: list[Prediction]) -> np.ndarray:
        return as_array([model.combine([own[row] for row in rows]) for rows in lesions] or own)

    comparisons, changes, worse = [], [], False
    for way in ways:
        pairs = zip(models, answers, strict=True)
        comparison = compare(cohort, *(shares(m, own.get(way) or own["given"]) for m, own in pairs))
        gain, loss = comparison.auc if two_classes else comparison.accuracy, comparison.log_loss
        assert gain is not None
        lead = f"{title(way)}, " * any(model.manifest.finder is not None for model in models)
        changes.append(f"{lead}{name} changes by {gain} and log loss by {loss}")
        worse |= gain.value < -1e-9 or (gain.value < 1e-9 and loss.value > 1e-9)
        comparisons.append(comparison)
    evidence = (
        f"against version {champion.version} on {patients} held-out {unit}, {'; '.join(changes)}"
    )
    if worse:
        raise ModelError(f"it is worse: {evidence}")
    return evidence, comparisons[0]


def _shared_ways(models: Sequence[Model], cases: list[Case]) -> list[Way]:
    """The ways in which both models answer, so that neither is given what the other is not."""
    manifests = [model.manifest for model in models]
    if not any(m.finder for m in manifests) or any(m.needs != "none" for m in manifests):
        return ["given"]
    if all(m.finder and ways_for(m, cases)[0] == "given" for m in manifests):
        return ["given", "alone"]
    return ["alone"]


def _test_cases(study: Study) -> list[Case]:
    """The test cases, decoded again since an earlier release may have listed them."""
    found = ingest(
        [
            replace(
                case,
                path=str(study.root / case.path),
                masks=tuple(str(study.root / mask) for mask in case.masks),
            )
            for case, leaks in study.held_out()["test"]
            if not leaks
        ]
    )
    raise_fatal(found.problems)
    return found.cases
