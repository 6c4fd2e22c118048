"""Writes down what will be trained."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lesionboard.console import say
from lesionboard.data.case import Case, Region, covers
from lesionboard.data.clinical import absence_note
from lesionboard.data.clinical_checks import check_clinical
from lesionboard.data.profile import profile_of, usable_region
from lesionboard.data.shortcuts import telling
from lesionboard.errors import ParamsError
from lesionboard.evaluation.held_out import unscorable
from lesionboard.evaluation.positive import choose_positive, no_positive_class
from lesionboard.members.job import Job
from lesionboard.members.training import Training
from lesionboard.planning.budget import TimeEstimate, fit_budget, fit_finder, this_machine
from lesionboard.planning.plan import Plan, adapt
from lesionboard.planning.regions import Regions, finder_backbone, plan_finder, regions_for_finder
from lesionboard.planning.scaling import scaled_finder
from lesionboard.study.outputs import Study


def run(root: Path) -> None:
    study = Study(root)
    params, internal, notes = study.params, study.cases.internal, list[str]()
    kept = [index for index, place in enumerate(study.placed.places) if place >= 0]
    found = _finding(study, kept, notes)
    if found:
        regions = found[0].read
    else:
        regions, kept = _without_finder(internal, kept, params.data.regions, notes)
    cases = [internal[index] for index in kept]
    classes, every = _classes(cases), internal + study.cases.external
    if not choose_positive(classes, params.positive_class):  # before the training, not after it
        if any(own.rank is not None for case in every for own in case.opinions.values()):
            raise ParamsError(
                "A reader's scores rank the suspicion of one class: name it in positive_class"
            )
        say(no_positive_class(classes))
    check_clinical(cases, every, study.cases.clinical)
    for name in params.data.external:
        external = [case for case in study.cases.external if case.dataset == name]
        unscorable(external, classes, "none" if found else regions, f"the external set {name}")
        if note := absence_note(external, study.cases.clinical, f"The external set {name}"):
            say(note)

    job, refit = study.job(kept, classes, params.seed), params.final_model == "refit"
    notes += _shortcut_notes(study, cases, job)
    profile = profile_of(cases, regions, study.work.load)
    machine = this_machine(on_ray=params.executor == "ray")
    scored = sum(map(len, study.held_out().values()))
    estimate = TimeEstimate(Training(job, regions, None, refit), scored, machine)
    if found and params.finder:
        use, backbone = found
        outlined = [case for case in cases if case.region != "none"]
        lesions = profile_of(outlined, use.taught_by, study.work.load)
        finder = plan_finder(params.finder, backbone, use, classes, lesions)
        if params.scale != "full":
            finder = scaled_finder(finder, params.finder)
        estimate = fit_finder(finder, params.finder, estimate, params.budget_minutes, notes)
        notes += _finder_notes(use, cases)
    partial = bool(found and not found[0].complete)
    wanted = adapt(params.members, profile, notes, finder=bool(found), partial=partial)
    members = fit_budget(wanted, estimate, params.budget_minutes, notes)
    plan = Plan(
        classes=classes,
        regions=regions,
        cases=kept,
        members=members,
        finder=estimate.training.finder,
        headline="alone" if partial else "given",
        refit=refit,
        seed=params.seed,
        minutes=round(estimate(members), 1),
        notes=notes,
    )
    study.write("plan.json", plan)
    say(
        f"Training on {replace(profile, region=found[0].taught_by) if found else profile}; on {machine}."
    )
    say(f"Plan, for about {plan.minutes:.1f} minutes if nothing is trained yet:")
    if params.split.repeats > 1:
        notes.append(f"Each of the {params.split.repeats} repeats takes about that long.")
    for line in [*(f"{name}: {words}" for name, words in plan.descriptions().items()), *notes]:
        say(f"  {line}")


def _classes(cases: Sequence[Case]) -> list[str]:
    return sorted({case.label or "" for case in cases})


def _finding(
    study: Study, training: list[int], notes: list[str]
) -> tuple[Regions, tuple[str, int]] | None:
    """How a finder would use the regions, and its backbone; None if there is to be no finder."""
    params, cases = study.params, [study.cases.internal[index] for index in training]
    if params.finder is None or params.data.tissue:
        return None
    folds = [study.placed.places[index] for index in training]
    regions = regions_for_finder(cases, folds, params.data.regions, params.finder.normal_class)
    if regions is None:
        return None
    job = study.job(training, _classes(cases), params.seed)
    if backbone := finder_backbone(params.finder, params.members, job):
        return regions, backbone
    notes.append("There is no finder, as no member has a network for it: set finder.backbone.")
    return None


def _shortcut_notes(study: Study, cases: list[Case], job: Job) -> list[str]:
    """Columns are not named, since the plan goes to MLflow."""
    found = telling(study.strata(cases), job.all_cases.labels, job.all_cases.groups)
    names = dict.fromkeys(
        "scanner or site" if name.startswith("column") else name for name in found
    )
    return [f"Classes are balanced within each {name}, as it predicts the label." for name in names]


def _finder_notes(regions: Regions, cases: Sequence[Case]) -> list[str]:
    notes = []
    if regions.normal_class:
        notes.append(
            f"Images of the class {regions.normal_class} teach the finder to find nothing."
        )
    if bare := sum(c.region == "none" and c.label != regions.normal_class for c in cases):
        notes.append(f"{bare} lesion(s) have no region. They are kept, and the finder marks them.")
    if regions.read == "none":
        notes.append("Members read whole images, as fewer than two classes have enough regions.")
    if not regions.complete:
        notes.append(
            "Headline scores are from the image alone, as a region would hint at the label."
        )
    return notes


def _without_finder(
    cases: Sequence[Case], training: list[int], allowed: str, notes: list[str]
) -> tuple[Region, list[int]]:
    """The region that members read, and the training cases that have it."""
    regions = usable_region([cases[index] for index in training], allowed)
    kept = [index for index in training if covers(cases[index].region, regions)]
    if len(kept) < len(training):
        notes.append(
            f"{len(training) - len(kept)} training case(s) with no {regions} are left out."
        )
    if regions == "none" and allowed != "none" and any(cases[i].region != "none" for i in kept):
        notes.append("Whole images are used, since having a region or not would hint at the label.")
    return regions, kept
