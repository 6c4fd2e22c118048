"""Choosing each way's ensemble from out-of-fold probabilities, and writing them as a bundle."""

from functools import partial

import numpy as np

from lesionboard.blobs import Blobs
from lesionboard.console import progress, say
from lesionboard.data.case import REGIONS, Case, covers
from lesionboard.data.clinical_checks import kinds_of
from lesionboard.data.regions.marks import box_of
from lesionboard.ensemble.findings import findings_of
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.records import BEST_MEMBER
from lesionboard.ensemble.selection import select
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.levels import Levels
from lesionboard.evaluation.positive import choose_positive
from lesionboard.evaluation.titles import title
from lesionboard.features.enhancement import Brightness, brightness
from lesionboard.inference.decision import by_suspicion
from lesionboard.inference.drift import reference_bytes, region_size
from lesionboard.inference.engine import Precision
from lesionboard.inference.manifest import Ensemble, Manifest, Way, write_bundle
from lesionboard.inference.novelty import appearance
from lesionboard.inference.seen import seen_hashes
from lesionboard.inference.steps.step import Step
from lesionboard.learners.novelty import fit_kinds, fit_novelty
from lesionboard.lifecycle.building import decision_for
from lesionboard.lifecycle.fusing import Fusing
from lesionboard.members.trained import Answers
from lesionboard.runtime import in_threads
from lesionboard.study.outputs import Chosen, Study

NOVELTY_CASES = 3000
REFERENCE_CASES = 1000


def assemble(study: Study, precision: Precision = "float32") -> tuple[Manifest, Chosen]:
    params, plan, cases = study.params, study.plan, study.training_cases
    cohort = Cohort.of(cases, plan.classes, choose_positive(plan.classes, params.positive_class))
    blobs, marked = Blobs(study.bundle / "blobs"), study.trained.marked
    alone, combined = None, dict[Way, np.ndarray]()
    given, chosen, combined["given"] = _choose(study, cohort, blobs, "given")
    if marked:
        alone, chosen.alone, combined["alone"] = _choose(study, cohort, blobs, "alone")
    novelty, kinds, far = _novelty(study, cases)
    manifest = Manifest(
        **dict(given),
        name=params.name,
        classes=tuple(plan.classes),
        positive_class=cohort.positive,
        novelty=blobs.put(novelty.to_bytes()),
        kinds=blobs.put(kinds.to_bytes()) if kinds else None,
        far=far,
        seen=blobs.put(seen_hashes(cases)),
        tissue_window=params.data.tissue.window if params.data.tissue else None,
        several_slices=True,
        finder=marked.finder if marked else None,
        alone=alone,
        headline=plan.headline,
        precision=precision,
        reference=blobs.put(_reference(study, combined)),
    )
    write_bundle(study.bundle, manifest, [study.work.blobs])
    return manifest, chosen


def _choose(
    study: Study, cohort: Cohort, blobs: Blobs, way: Way
) -> tuple[Ensemble, Chosen, np.ndarray]:
    """Also gives its out-of-fold probabilities before calibration."""
    params, plan, trained, pool = study.params, study.plan, study.trained.members, study.pool(way)
    answers = [trained[name].answers(way) for name in pool.names]
    answered_for = _answer_for_most_suspicious(pool, answers, cohort.positive_index)
    groups, folds = (
        np.array(each)[plan.cases] for each in (study.placed.groups, study.placed.places)
    )
    # The plan may have left out a member of a fixed ensemble.
    fixed = {n: f for n, f in params.ensemble.fixed.items() if trained.keys() >= set(f.members)}
    settings = params.ensemble.model_copy(update={"fixed": fixed})
    with progress("Comparing ensembles") as update:
        strata = study.strata(study.training_cases)
        selection = select(pool, cohort.labels, groups, folds, settings, plan.seed, update, strata)

    winner = selection.candidates[selection.chosen]
    calibration = blobs.put(selection.standings[winner.name].calibration.to_step().to_bytes())
    members = tuple(trained[pool.names[member]].predictor for member in winner.members)
    fusing = Fusing(
        cohort, selection.blocks, kinds_of(study.training_cases, study.cases.clinical), params.trust
    )
    evidence = fusing.evidence(selection.nested, study.training_cases)
    has_regions = plan.finder is not None or any(member.needs != "none" for member in members)
    measure = partial(_brightness, study, way, answered_for) if has_regions else None
    clinical, level = fusing.with_clinical(selection.nested, [e.clinical for e in evidence])
    examiner, record, lesions = fusing.examiner(evidence, measure, blobs) or (None,) * 3
    ensemble = Ensemble(
        members=members,
        combiner_name=winner.combiner_name,
        combiner=blobs.put(winner.combiner.to_step().to_bytes()),
        decision=decision_for(calibration, cohort, level.probabilities, params.trust),
        clinical=clinical,
        examiner=examiner,
    )
    target, levels = params.trust.target_sensitivity, Levels(level, lesions)
    findings = findings_of(selection, pool, cohort, settings, target, levels).model_copy(
        update={
            "way": way if plan.finder else None,
            "clinical": list(fusing.kinds),
            "examiner": record,
        }
    )
    if len(pool.names) > 1:
        say(
            f"Chose {winner.name} from {len(selection.candidates)} candidates"
            f"{f', {title(way)}' * bool(plan.finder)}: {', '.join(m.name for m in members)}."
        )
    chosen = Chosen(findings, selection.standings[BEST_MEMBER].calibration)
    return ensemble, chosen, selection.cross_fitted[winner.name]


def _answer_for_most_suspicious(
    pool: Pool, members: list[Answers], positive: int | None
) -> dict[int, int]:
    """Use each case's most suspicious lesion, as serving does, ranked by the members' mean.

    Returns which that is, for each case with several.
    """
    chosen = {}
    for case in members[0].other_findings:
        others = np.stack([member.other_findings[case] for member in members], axis=1)
        findings = np.concatenate([pool.probabilities[case][None], others])
        chosen[case] = int(by_suspicion(findings.mean(axis=1), positive)[0])
        pool.probabilities[case] = findings[chosen[case]]
    return chosen


def _brightness(study: Study, way: Way, answered_for: dict[int, int]) -> list[Brightness]:
    """Of the lesion that each training case was answered for."""
    plan, marked = study.plan, study.trained.marked

    def measured(numbered: tuple[int, Case]) -> Brightness:
        index, case = numbered
        which, drawn = answered_for.get(index, 0), max(plan.regions, "box", key=REGIONS.index)
        if marked and (way == "alone" or not covers(case.region, drawn)):
            return brightness(marked.marks[index][which].on(study.work.load_alone(case)))
        findings = study.work.load(case).findings
        return brightness(findings[min(which, len(findings) - 1)])

    return list(in_threads(measured, enumerate(study.training_cases)))


def _novelty(study: Study, cases: list[Case]) -> tuple[Step, Step | None, float]:
    folds = np.array(study.placed.places)[study.plan.cases]
    sample = np.random.default_rng(0).permutation(len(cases))[:NOVELTY_CASES]
    looks = np.array(list(in_threads(lambda i: appearance(study.work.load(cases[i])), sample)))
    return fit_novelty(looks, folds[sample]), *fit_kinds(looks)


def _reference(study: Study, combined: dict[Way, np.ndarray]) -> bytes:
    """What drift is tested against. The patients are shuffled and numbered anew."""
    cases, marked = study.training_cases, study.trained.marked
    groups = np.unique(np.array(study.placed.groups)[study.plan.cases], return_inverse=True)[1]
    patients = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    sample = np.argsort(patients, kind="stable")[:REFERENCE_CASES]

    def observed(index: int) -> tuple[np.ndarray, float, float]:
        scan, outlines = study.work.load(cases[index]), marked.reported(index) if marked else []
        found = box_of(outlines[0]) if outlines else None
        return appearance(scan), region_size(scan.box or found, scan), region_size(found, scan)

    looks, given, alone = map(np.array, zip(*in_threads(observed, sample.tolist()), strict=True))
    ways = {way: (alone if way == "alone" else given, p[sample]) for way, p in combined.items()}
    return reference_bytes(looks, patients[sample], ways)
