"""Who a case belongs to, where the ids in files' headers cannot be taken as they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from lesionboard.data.case import Case
from lesionboard.data.groups import components, members_of, sharing
from lesionboard.data.table import column_key
from lesionboard.errors import DataError

PLACEHOLDER = re.compile(
    r"anon(ym[a-z]*)?|deidentified|unknown|none|null|removed|redacted|noname|noid|x*"
)
SIDE = re.compile(r"(left|right|l|r|lt|rt)(breast|lobe|side)?\d?")
MOST_VIEWS, VIEWS_OF_A_SIDE = 4, 2
NEARLY_ALL = 0.9
COMMON_SHARE = 0.2  # a share of all ids; no single lesion has so many


def is_placeholder(patient: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(column_key(patient)))


def names_a_side(lesion: str) -> bool:
    return bool(SIDE.fullmatch(column_key(lesion)))


def unclear_side(lesion: str, rows: int) -> str | None:
    """Why this many rows of a lesion, none with a patient id, cannot be taken as one person's."""
    if not (names_a_side(lesion) and rows > VIEWS_OF_A_SIDE):
        return None
    return (
        f"{rows} cases have the `lesion` {lesion!r} and no patient id, so they may be of several "
        "people: add a `patient` column, or give each lesion its own name"
    )


class Row(NamedTuple):
    """What tells whether unlabelled images are of one examination."""

    lesion_key: tuple[str, str] | None
    view: str = ""
    header_id: str | None = None


def examinations(rows: Sequence[Row]) -> tuple[list[list[int]], list[str]]:
    """The rows of each examination, and why any are not grouped.

    With no patient given, a name such as LEFT or 1 is a lesion only within one header's id.
    """
    by_name = defaultdict(list)
    for index, row in enumerate(rows):
        if row.lesion_key:
            by_name[row.lesion_key].append(index)
    groups, doubts = [], []
    for (patient, name), own in by_name.items():
        by_id = defaultdict(list)
        for index in own:
            by_id[rows[index].header_id].append(index)
        views = Counter(view for view, _ in {rows[i][1:] for i in own} if view)
        several = len(by_id) > MOST_VIEWS or max(views.values(), default=0) > 1
        if patient or not (names_a_side(name) or several):
            groups.append(own)
            continue
        if message := unclear_side(name, len(by_id.get(None, []))):
            doubts.append(message)
            del by_id[None]
        groups += by_id.values()
    return groups, doubts


def check_sides(cases: Sequence[Case]) -> None:
    unnamed = Counter(case.lesion for case in cases if case.lesion and not case.patient)
    for lesion, rows in unnamed.items():
        if message := unclear_side(lesion, rows):
            raise DataError(message)


def settle_people(cases: Sequence[Case], unnamed: Sequence[int]) -> None:
    """Assign all views of a lesion to one patient. `unnamed` are the cases with no id from the user."""
    by_set = defaultdict(list)
    for index in unnamed:
        by_set[cases[index].dataset].append(index)
    for indices in by_set.values():
        _drop_placeholders([cases[index] for index in indices if cases[index].no_patient_column])
    links = [link for indices in by_set.values() for link in _lesion_links(cases, indices)]
    if not links:
        return
    people = components(len(cases), chain(links, sharing(case.listed_as for case in cases)))
    for group in members_of(people):
        views = [cases[index] for index in group]
        first = min(views, key=lambda case: (not case.patient, case.listed_as))
        for case in views:
            if case.listed_as != first.listed_as or not case.patient:
                case.same_person_as = first.listed_as


def _drop_placeholders(cases: Sequence[Case]) -> None:
    shared = dict(crowded_ids(cases))
    for case in cases:
        if case.patient and (case.patient in shared or is_placeholder(case.patient)):
            case.patient = None


def _lesion_links(cases: Sequence[Case], indices: Sequence[int]) -> list[tuple[int, int]]:
    """Links between the rows of each lesion, unless lesions are named within a patient.

    Such names (1, 2, LEFT) are shared by many of the ids, or by rows of different labels.
    """
    rows = defaultdict(list)
    for index in indices:
        if lesion := cases[index].lesion:
            rows[lesion].append(index)
    ids = {lesion: {cases[i].patient for i in own} - {None} for lesion, own in rows.items()}
    most = max(MOST_VIEWS, COMMON_SHARE * len(set().union(*ids.values())))
    common = {lesion for lesion in rows if len(ids[lesion]) > most}
    mixed = {
        lesion
        for lesion, own in rows.items()
        if len(ids[lesion]) > 1 and len({cases[i].label for i in own}) > 1
    }
    if 2 * sum(len(rows[lesion]) for lesion in common | mixed) > sum(map(len, rows.values())):
        return []
    return [(own[0], i) for lesion, own in rows.items() if lesion not in common for i in own]


def crowded_ids(cases: Sequence[Case]) -> Iterator[tuple[str, str]]:
    """Each id that seems to stand for many people, and a sentence that says so."""
    totals = Counter(case.dataset for case in cases)
    counts = Counter((case.dataset, case.patient) for case in cases)
    for (dataset, patient), count in counts.items():
        if patient and count > 1:
            whole_set = count > MOST_VIEWS and count >= NEARLY_ALL * totals[dataset]
            if whole_set or is_placeholder(patient):
                yield (
                    patient,
                    f"{count} of {totals[dataset]} cases have the patient id {patient!r}, which "
                    "looks like a placeholder and makes them one patient: give true ids in a "
                    "`patient` column or with --patient-pattern, or set aside the id in the "
                    "headers with --column patient=none",
                )


def check_ids(cases: Sequence[Case]) -> None:
    """Raise if an over-used id or lesion name may explain why there are too few patients."""
    patients = Counter(case.patient for case in cases)
    for patient, message in crowded_ids(cases):
        if patients[patient] > COMMON_SHARE * len(cases):
            raise DataError(message)
    lesions = Counter(case.lesion for case in cases if case.lesion and not case.patient)
    for lesion, count in lesions.most_common(1):
        if count > max(MOST_VIEWS, 2 * COMMON_SHARE * len(cases)):
            raise DataError(
                f"{count} of {len(cases)} cases have the `lesion` {lesion!r} and no patient id, so "
                "they count as one lesion: add a `patient` column, or give each lesion its own name"
            )
