"""What is in a data set, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.groups import members_of
from lesionboard.data.listing import Problem
from lesionboard.data.people import crowded_ids
from lesionboard.data.shortcuts import find_shortcuts


@dataclass
class Audit:
    cases: int
    classes: dict[str, int]
    patients: int  # distinct ids; 0 when there are none
    patients_by_class: dict[str, int]
    most_cases_of_a_patient: int
    sites: dict[str, int]
    regions: dict[str, int]
    duplicate_groups: list[list[str]]
    problems: list[Problem]


def audit(
    cases: Sequence[Case],
    pictures: np.ndarray,
    problems: Sequence[Problem] = (),
    external: Sequence[Case] = (),
) -> Audit:
    """`pictures` is `picture_groups` of the cases followed by the external cases."""
    everything = [*cases, *external]
    sides = [case.split or "train" for case in cases] + [f"external {c.dataset}" for c in external]
    several_sets = len({case.dataset for case in everything}) > 1
    names = [f"{case.dataset}: {case.image}" if several_sets else case.image for case in everything]
    # Rows for different lesions in one file are not duplicates.
    duplicates = [
        group
        for group in members_of(pictures)
        if len({everything[i].image for i in group} | {everything[i].dataset for i in group}) > 2
        or len({everything[i].key for i in group}) < len(group)
    ]
    identified = [case for case in cases if case.patient]
    per_patient = Counter(case.person for case in identified)
    by_class = Counter(label or "" for label, _ in {(c.label, c.person) for c in identified})
    return Audit(
        cases=len(cases),
        classes=dict(sorted(Counter(case.label or "" for case in cases).items())),
        patients=len(per_patient),
        patients_by_class=dict(sorted(by_class.items())),
        most_cases_of_a_patient=max(per_patient.values(), default=0),
        sites=dict(Counter(case.site for case in cases if case.site)),
        regions=dict(Counter(case.region for case in cases)),
        duplicate_groups=[[names[index] for index in group] for group in duplicates],
        problems=[
            *problems,
            *_duplicate_problems(everything, names, duplicates),
            *_leaks(everything, names, sides, pictures),
            *_case_problems(cases, names),
            *(Problem("placeholder_id", message) for _, message in crowded_ids(everything)),
            *find_shortcuts(cases),
        ],
    )


def _problem(kind: str, message: str, images: list[str]) -> Iterator[Problem]:
    if images:
        yield Problem(kind, f"{len(images)} {message} (such as {', '.join(images[:2])})", images)


def _labels_conflict(cases: Sequence[Case], group: np.ndarray) -> bool:
    """One picture may have several rows, whose findings or patches rightly differ."""
    labels: dict[tuple[str, int | None], set[str | None]] = {}
    for case in (cases[index] for index in group):
        labels.setdefault((case.path, case.frame), set()).add(case.label)
    labelled = {(cases[index].key, cases[index].label) for index in group}
    one_case_twice = len(labelled) > len({key for key, _ in labelled})
    return one_case_twice or not set.intersection(*labels.values())


def _duplicate_problems(
    cases: Sequence[Case], names: list[str], groups: list[np.ndarray]
) -> Iterator[Problem]:
    ids = [case.patient and case.patient.casefold() for case in cases]
    shared = [group for group in groups if len({ids[index] for index in group} - {None}) > 1]
    yield from _problem(
        "duplicates",
        f"images form {len(groups)} group(s) of copies or near-copies, each kept on one side of "
        "any split that Lesionboard makes",
        [names[index] for group in groups for index in group],
    )
    yield from _problem(
        "conflicting_labels",
        "duplicates disagree on the label",
        [names[index] for group in groups if _labels_conflict(cases, group) for index in group],
    )
    yield from _problem(
        "duplicates_across_patients",
        "duplicates carry different patient ids",
        [names[index] for group in shared for index in group],
    )


def _leaks(
    cases: Sequence[Case], names: list[str], sides: list[str], pictures: np.ndarray
) -> Iterator[Problem]:
    order = list(dict.fromkeys(["train", "test", *sides]))
    identified = {case.person for case in cases if case.patient}
    ties: dict[str, Sequence[object]] = {
        "picture": pictures.tolist(),
        "patient": [c.person if c.person in identified else None for c in cases],
        "lesion": [c.person if c.lesion and c.person not in identified else None for c in cases],
    }
    for what, keys in ties.items():
        held: dict[str, set[object]] = {side: set() for side in order}
        for side, key in zip(sides, keys, strict=True):
            held[side].add(key)
        for position, later in enumerate(order):
            for earlier in order[:position]:
                shared = (held[later] & held[earlier]) - {None}
                yield from _problem(
                    "leak",
                    f"{later} case(s) leak: they share a {what} with the {earlier} set",
                    [
                        n
                        for n, s, key in zip(names, sides, keys, strict=True)
                        if s == later and key in shared
                    ],
                )


def _case_problems(cases: Sequence[Case], names: list[str]) -> Iterator[Problem]:
    named = list(zip(names, cases, strict=False))
    yield from _problem("blank", "image(s) are blank", [n for n, case in named if case.blank])
    unknown = [name for name, case in named if not case.patient]
    if cases and len(unknown) == len(cases):
        yield Problem(
            "no_patient_ids",
            "There are no patient ids, so images of one patient can fall on both sides of the split "
            "and flatter the scores: add a `patient` column or give a patient pattern",
        )
    else:
        yield from _problem("no_patient_ids", "case(s) have no patient id", unknown)
    yield from _problem(
        "lesion_across_ids",
        "case(s) count as the patient of another view of their lesion, though their headers differ",
        [name for name, case in named if case.patient and case.same_person_as],
    )
    labelled = {(case.person, case.lesion, case.label) for case in cases if case.lesion}
    labels = Counter(key[:2] for key in labelled)
    yield from _problem(
        "mixed_lesion",
        "case(s) disagree with another of their lesion on the label, so it has no score as a whole",
        [name for name, case in named if labels[case.person, case.lesion or ""] > 1],
    )
    if any(case.region != "none" for case in cases):
        bare = [name for name, case in named if case.region == "none"]
        yield from _problem("no_region", "case(s) have no lesion region while others do", bare)
