"""Writes down what will be trained."""

from pathlib import Path

from lesionboard.console import say
from lesionboard.data.case import covers
from lesionboard.data.profile import profile_of
from lesionboard.evaluation.held_out import unscorable
from lesionboard.evaluation.positive import choose_positive, no_positive_class
from lesionboard.planning.budget import TimeEstimate, fit_budget, this_machine
from lesionboard.planning.plan import Plan, adapt, usable_region
from lesionboard.study.outputs import Study


def run(root: Path) -> None:
    study = Study(root)
    params, cases = study.params, study.cases.internal
    training = [index for index, place in enumerate(study.placed.places) if place >= 0]
    regions = usable_region([cases[index] for index in training], params.data.regions)
    kept = [index for index in training if covers(cases[index].region, regions)]
    notes = []
    if len(kept) < len(training):
        notes.append(
            f"{len(training) - len(kept)} training case(s) with no {regions} are left out."
        )
    if (
        regions == "none"
        and params.data.regions != "none"
        and any(cases[i].region != "none" for i in kept)
    ):
        notes.append("Whole images are used, since having a region or not would hint at the label.")
    classes = sorted({cases[index].label or "" for index in kept})
    if not choose_positive(classes, params.positive_class):  # before the training, not after it
        say(no_positive_class(classes))
    for name in params.data.external:
        external = [case for case in study.cases.external if case.dataset == name]
        unscorable(external, classes, regions, f"the external set {name}")

    job, refit = study.job(kept, classes, params.seed), params.final_model == "refit"
    profile = profile_of([cases[index] for index in kept], regions, study.work.load)
    machine = this_machine()
    scored = sum(map(len, study.held_out().values()))
    estimate = TimeEstimate(job, refit, scored, machine)
    members = fit_budget(
        adapt(params.members, profile, notes), estimate, params.budget_minutes, notes
    )
    plan = Plan(
        classes=classes,
        regions=regions,
        cases=kept,
        members=members,
        refit=refit,
        seed=params.seed,
        minutes=round(estimate(members), 1),
        notes=notes,
    )
    study.write("plan.json", plan)
    say(f"Training on {profile}; on {machine}.")
    say(f"Plan, for about {plan.minutes:.1f} minutes if nothing is trained yet:")
    for line in [
        *(f"{name}: {member.describe()}" for name, member in plan.members.items()),
        *notes,
    ]:
        say(f"  {line}")
