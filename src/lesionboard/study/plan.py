"""The plan: which members are trained and how much, as counts, from the training cases alone."""

from collections import Counter
from collections.abc import Sequence
from graphlib import TopologicalSorter

from lesionboard.data.case import REGIONS, Case, Region, covers
from lesionboard.errors import DataError, ParamsError
from lesionboard.members.base import Member
from lesionboard.members.job import Job
from lesionboard.members.tasks import with_needs
from lesionboard.members.trained import Schedule
from lesionboard.spec import Spec, fingerprint
from lesionboard.study.params import Members

STRAY_SHARE = 0.02  # of a class may lack a region, and be left out, before regions are given up
FEWEST_PATIENTS = 3
OTHER_STAGES_SECONDS = 60
OTHER_STAGES_SECONDS_A_CASE = 0.04


class Plan(Spec):
    classes: list[str]
    regions: Region
    cases: list[int]  # the training cases, by position in cases.json
    members: Members
    refit: bool
    seed: int
    minutes: float  # estimated
    notes: list[str]


def usable_region(cases: Sequence[Case], allowed: str) -> Region:
    """The most that nearly every case of every class has. Else its absence would hint at the label."""
    totals = Counter(case.label for case in cases)
    for region in reversed(REGIONS[1:]):
        lacking = Counter(case.label for case in cases if not covers(case.region, region))
        rare = all(count <= STRAY_SHARE * totals[label] for label, count in lacking.items())
        if rare and allowed in ("auto", region):
            return region
    return "none"


def check_enough(
    cases: Sequence[Case], groups: Sequence[int], folds: Sequence[int], wanted: int
) -> None:
    patients = Counter(
        label for label, _ in {(c.label, g) for c, g in zip(cases, groups, strict=True)}
    )
    if len(patients) < 2:
        found = f"only one class ({next(iter(patients))})" if patients else "no cases"
        raise DataError(f"The training data has {found}: it needs cases of at least two classes")
    spread = Counter(
        label for label, _ in {(c.label, f) for c, f in zip(cases, folds, strict=True)}
    )
    counts = ", ".join(f"{label} has {count}" for label, count in sorted(patients.items()))
    if sorted(patients.values())[-2] < wanted or len(set(groups)) < 2 * FEWEST_PATIENTS:
        raise DataError(
            f"Too few training patients for {wanted} folds ({counts}): add patients, or lower split.folds"
        )
    for label, count in patients.items():
        if count < FEWEST_PATIENTS or spread[label] < 2:
            raise DataError(
                f"Too few training patients of the class {label!r} for the folds ({counts}): it needs "
                f"{FEWEST_PATIENTS}, so add some, correct the label, or remove its rows"
            )


def adapt(members: dict[str, Member], offered: Region, notes: list[str]) -> dict[str, Member]:
    """Each member as it can work with the regions."""
    adapted: dict[str, Member] = {}
    used = {name for member in members.values() for name in member.uses}
    for name in TopologicalSorter({name: m.uses for name, m in members.items()}).static_order():
        member = members[name].adapted(offered)
        if member is None or not adapted.keys() >= set(member.uses):
            notes.append(f"{name} is left out, as it needs masks.")
            continue
        adapted[name] = members[name]
        _replace(adapted, name, member, used, notes)
    if not adapted:
        raise ParamsError(
            "Every member needs masks, which the data lacks: add masks or other members"
        )
    return {name: adapted[name] for name in members if name in adapted}


def _replace(
    members: dict[str, Member], name: str, changed: Member, used: set[str], notes: list[str]
) -> None:
    """Put in the changed member, or drop it if the change makes it repeat another."""
    same = (
        other
        for other in members
        if other != name and _essence(members[other]) == _essence(changed)
    )
    if changed != members[name] and name not in used and (twin := next(same, None)):
        del members[name]
        notes.append(f"{name} is left out, as here it would repeat {twin}.")
    else:
        members[name] = changed


def _essence(member: Member) -> str:
    return fingerprint(member.model_dump(exclude={"optional"}))


def fit_budget(
    job: Job, refit: bool, minutes: float | None, speed: float, notes: list[str]
) -> float:
    """Cut `job.members` down, costliest first, until they fit. Returns the estimated minutes.

    `speed` is how many reference cores the machine is worth.
    """
    members = dict(job.members)
    while True:
        job.members = members
        tasks = {
            n: with_needs(Schedule.of(m, job, refit).tasks, skip_done=False)
            for n, m in members.items()
        }
        work = sum({task.key: task.seconds for own in tasks.values() for task in own}.values())
        estimate = (
            work / speed + OTHER_STAGES_SECONDS + OTHER_STAGES_SECONDS_A_CASE * len(job.cases)
        ) / 60
        if minutes is None or estimate <= minutes:
            return estimate
        costliest = sorted(members, key=lambda name: -sum(task.seconds for task in tasks[name]))
        used = {name for member in members.values() for name in member.uses}
        spare = [name for name in costliest if members[name].optional and name not in used]
        if name := next((name for name in costliest if members[name].cheaper()), None):
            _replace(members, name, members[name].cheaper() or members[name], used, notes)
        elif spare and len(members) > 1:
            del members[spare[0]]
            notes.append(f"{spare[0]} is left out, to keep to the budget.")
        else:
            notes.append(
                f"Even the smallest plan needs more than the budget of {minutes:g} minutes."
            )
            return estimate
