"""The plan: which members are trained and how much, as counts, from the training cases alone."""

from collections import Counter
from collections.abc import Sequence
from graphlib import TopologicalSorter

from lesionboard.data.case import Case, Region
from lesionboard.data.profile import Profile
from lesionboard.errors import DataError, ParamsError
from lesionboard.inference.manifest import Way
from lesionboard.members.base import Member, ViewMember
from lesionboard.members.finder_settings import FinderPlan
from lesionboard.members.kinds import Members
from lesionboard.members.maps import Maps
from lesionboard.spec import Spec, fingerprint

FEWEST_PATIENTS = 3


class Plan(Spec):
    classes: list[str]
    regions: Region
    cases: list[int]  # the training cases, by position in cases.json
    members: Members
    refit: bool
    seed: int
    minutes: float  # estimated
    notes: list[str]
    finder: FinderPlan | None = None
    headline: Way = "given"

    def descriptions(self) -> dict[str, str]:
        finder = {"the finder": self.finder.describe()} if self.finder else {}
        return finder | {name: member.describe() for name, member in self.members.items()}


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
    units = "patients" if any(case.patient for case in cases) else "images"
    if units == "images" and any(case.lesion for case in cases):
        units = "lesions"
    if sorted(patients.values())[-2] < wanted or len(set(groups)) < 2 * FEWEST_PATIENTS:
        raise DataError(
            f"Too few training {units} for {wanted} folds ({counts}): add {units}, or lower split.folds"
        )
    for label, count in patients.items():
        if count < FEWEST_PATIENTS or spread[label] < 2:
            raise DataError(
                f"Too few training {units} of the class {label!r} for the folds ({counts}): it needs "
                f"{FEWEST_PATIENTS}, so add some, correct the label, or remove its rows"
            )


def adapt(
    members: dict[str, Member],
    profile: Profile,
    notes: list[str],
    *,
    finder: bool = False,
    partial: bool = False,
) -> dict[str, Member]:
    """Adapt each member to the data's regions and sizes.

    Where regions are `partial`, a member of the whole image does without, and learns from every case.
    """
    adapted: dict[str, Member] = {}
    used = {name for member in members.values() for name in member.uses}
    for name in TopologicalSorter({name: m.uses for name, m in members.items()}).static_order():
        wanted = members[name]
        if isinstance(wanted, Maps) and not finder:
            notes += [f"{name} is left out, as there is no finder."] * (not wanted.optional)
            continue
        whole = partial and isinstance(wanted, ViewMember) and wanted.view.kind == "whole"
        member = wanted.adapted("none" if whole else profile.region)
        if member is None or not adapted.keys() >= set(member.uses):
            notes.append(f"{name} is left out, as it needs masks.")
            continue
        adapted[name] = members[name]
        replace_member(adapted, name, member.sized(profile), used, notes)
    if not adapted:
        raise ParamsError(
            "Every member needs masks, which the data lacks: add masks or other members"
        )
    return {name: adapted[name] for name in members if name in adapted}


def replace_member(
    members: dict[str, Member], name: str, changed: Member, used: set[str], notes: list[str]
) -> None:
    """Put in the changed member, or drop it if the change makes it repeat another."""
    same = (
        other
        for other in members
        if other != name and _comparison_key(members[other]) == _comparison_key(changed)
    )
    if changed != members[name] and name not in used and (twin := next(same, None)):
        del members[name]
        notes.append(f"{name} is left out, as here it would repeat {twin}.")
    else:
        members[name] = changed


def _comparison_key(member: Member) -> str:
    return fingerprint(member.model_dump(exclude={"optional"}))
