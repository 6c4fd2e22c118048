"""The split: an append-only ledger that keeps every patient and picture on one side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import Field

from lesionboard.data.case import Case
from lesionboard.data.groups import components, members_of, sharing
from lesionboard.data.table import from_text, read_table, write_table
from lesionboard.errors import DataError
from lesionboard.spec import Spec, fingerprint

TEST = -1
LEFT_OUT = -2
RESET = "to split afresh, delete outputs/ledger.csv"


class Splitting(Spec):
    folds: int = Field(5, ge=2, le=20)
    test_fraction: float = Field(0.2, ge=0, lt=1)
    test_site: str | None = None
    repeats: int = Field(1, ge=1, le=50)


@dataclass
class Ledger:
    """The place (a fold, or TEST) of every person and picture that the study has held."""

    places: dict[str, int]
    folds: int

    @classmethod
    def read(cls, path: Path, folds: int) -> Ledger:
        if not path.exists():
            return cls({}, folds)
        table = read_table(path, lambda keys: "place" in keys, f"key and place: {RESET}")
        rows = [cells for _, cells in table.rows]
        places = {from_text(key): TEST if at == "test" else int(at) for key, at, _ in rows}
        return cls(places, int(rows[0][2]) if rows else folds)

    def write(self, path: Path) -> None:
        rows = ((key, "test" if at == TEST else at, self.folds) for key, at in self.places.items())
        write_table(path, ["key", "place", "folds"], rows)


def tied_groups(cases: Sequence[Case], pictures: np.ndarray) -> np.ndarray:
    links = chain(sharing(case.person for case in cases), sharing(pictures.tolist()))
    return components(len(cases), links)


def _keys(case: Case) -> list[str]:
    """The case's ledger keys, by priority. The picture's key keeps a renamed file in its split."""
    row = [_row_key(case, case.split)] if case.split else []
    return [*row, case.listed_as] if case.blank else [*row, case.listed_as, _picture_key(case)]


def _picture_key(case: Case) -> str:
    return f"picture/{case.digest}"


def _own_keys(cases: Sequence[Case], known: dict[str, int]) -> list[str | None]:
    """The key under which the ledger already holds each case, or None for a new case.

    A known picture under another id is a new copy if its original is here too. If not, it is the
    original, whose id has changed.
    """

    def unchanged(case: Case) -> bool:
        return known.get(case.listed_as, LEFT_OUT) == known.get(_picture_key(case))

    originals = {case.digest for case in cases if unchanged(case)}

    def own_key(case: Case) -> str | None:
        if case.split or case.blank:
            return _keys(case)[0]
        return _picture_key(case) if unchanged(case) or case.digest not in originals else None

    return [key if key in known else None for key in map(own_key, cases)]


def _known_place(case: Case, own_key: str | None, known: dict[str, int]) -> int:
    return next((known[key] for key in [own_key, *_keys(case)] if key and key in known), LEFT_OUT)


def _row_key(case: Case, side: str) -> str:
    """The user's own split may put one patient, or one image, on both sides."""
    return f"{case.dataset}/{side}/{case.image}"


def split_cases(
    cases: Sequence[Case], pictures: np.ndarray, ledger: Ledger, options: Splitting, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's place (a fold, TEST or LEFT_OUT) and tied group. New cases join `ledger`."""
    groups = tied_groups(cases, pictures)
    while True:
        held = len(ledger.places)
        places = _place(cases, pictures, groups, ledger, options, seed)
        # A new ledger entry can place a left-out case. Repeat, so that the next run agrees.
        if LEFT_OUT not in places or len(ledger.places) == held:
            return places, groups


def _place(
    cases: Sequence[Case],
    pictures: np.ndarray,
    groups: np.ndarray,
    ledger: Ledger,
    options: Splitting,
    seed: int,
) -> np.ndarray:
    known = dict(ledger.places)
    # If the number of folds changed, training patients stay in training but get new folds.
    reassign = ledger.folds != options.folds
    own_keys = _own_keys(cases, known)
    recorded = [_known_place(c, key, known) for c, key in zip(cases, own_keys, strict=True)]
    sides = [_fixed_side(c, place, known) for c, place in zip(cases, recorded, strict=True)]
    names = sorted({case.label or "" for case in cases})
    labels = np.array([names.index(case.label or "") for case in cases], int)
    eligible = _may_be_tested(cases, options)
    stratifier = _Stratifier(labels, options, eligible)

    places = np.full(len(cases), LEFT_OUT)
    waiting = []
    for group in members_of(groups):
        open_cases = []
        for index in group:
            if sides[index] == "test":
                places[index] = TEST
            elif recorded[index] >= 0 and not reassign:
                places[index] = recorded[index]
            else:
                open_cases.append(index)
        waiting += _follow(np.array(open_cases, int), places[group], sides, places)
    stratifier.count(places)
    # Large groups go first, while small ones can still even things out.
    for group in sorted(waiting, key=lambda g: (-len(g), fingerprint(seed, cases[g[0]].person))):
        places[group] = stratifier.assign(group, any(sides[index] == "train" for index in group))
    _leave_out_bridges(cases, pictures, places, own_keys, known)

    ledger.folds = options.folds
    if reassign:
        ledger.places = {k: at if at == TEST else at % options.folds for k, at in known.items()}
    for case, place in zip(cases, places.tolist(), strict=True):
        for key in _keys(case) if place != LEFT_OUT else []:
            if key not in ledger.places or (reassign and place >= 0 and ledger.places[key] >= 0):
                ledger.places[key] = place
    return places


def _fixed_side(case: Case, place: int, known: dict[str, int]) -> str | None:
    """The side that the sheet or the ledger gives the case, if either does."""
    if case.split:
        other = "train" if case.split == "test" else "test"
        if _row_key(case, other) in known and _row_key(case, case.split) not in known:
            raise DataError(
                f"{case.image} was a {other} case, and `split` now says {case.split}: {RESET}"
            )
        return case.split
    return None if place == LEFT_OUT else "test" if place == TEST else "train"


def _leave_out_bridges(
    cases: Sequence[Case],
    pictures: np.ndarray,
    places: np.ndarray,
    own_keys: list[str | None],
    known: dict[str, int],
) -> None:
    """Leave out each case whose patient or picture an earlier case has put in another fold or set.

    A train or test assignment from the sheet or the ledger is kept, and `leaking` finds the test
    cases that it affects. A case that would link two folds is always left out.
    """
    arrival: dict[str | None, int] = {key: position for position, key in enumerate(known)}
    taken: dict[object, set[int]] = defaultdict(set)

    def seniority(index: int) -> tuple[int, bool]:
        return arrival.get(own_keys[index], len(arrival)), cases[index].split is None

    for index in sorted(np.flatnonzero(places != LEFT_OUT).tolist(), key=seniority):
        case, place = cases[index], int(places[index])
        ties = taken[case.person], taken[int(pictures[index])]
        elsewhere = set.union(*ties) - {place}
        if own_keys[index] or case.split:
            elsewhere = set() if place == TEST else elsewhere - {TEST}
        if elsewhere:
            places[index] = LEFT_OUT
        else:
            for tie in ties:
                tie.add(place)


def _follow(
    open_cases: np.ndarray, settled: np.ndarray, sides: list[str | None], places: np.ndarray
) -> list[np.ndarray]:
    """Put unplaced cases with the rest of their group, and return those still to be assigned."""
    if not len(open_cases):
        return []
    taken = set(settled.tolist()) - {LEFT_OUT}
    bound = np.array([sides[index] == "train" for index in open_cases])
    if not taken:
        return [open_cases]
    folds = taken - {TEST}
    if len(taken) == 1 and not (taken == {TEST} and bound.any()):
        places[open_cases] = taken.pop()
    elif folds:  # the others would link two folds or sets, so they stay left out
        places[open_cases[bound]] = min(folds)
    elif bound.any():
        return [open_cases[bound]]
    return []


def _may_be_tested(cases: Sequence[Case], options: Splitting) -> np.ndarray:
    if options.test_site is None:
        return np.array([case.split is None for case in cases])
    sites = [(case.site or case.dataset).casefold() for case in cases]
    if options.test_site.casefold() not in sites:
        raise DataError(
            f"split.test_site is {options.test_site!r}: choose from {', '.join(sorted(set(sites)))}"
        )
    return np.array(sites) == options.test_site.casefold()


class _Stratifier:
    """Assigns each group to the fold or test set that most lacks its classes."""

    def __init__(self, labels: np.ndarray, options: Splitting, eligible: np.ndarray) -> None:
        self.labels, self.eligible, self.fraction = labels, eligible, options.test_fraction
        self.classes = int(labels.max(initial=0)) + 1
        self.in_folds = np.zeros((options.folds, self.classes))
        self.tested = np.zeros(self.classes)
        self.testable = np.zeros(self.classes)

    def _counts(self, which: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[which], minlength=self.classes)

    def count(self, places: np.ndarray) -> None:
        for fold in range(len(self.in_folds)):
            self.in_folds[fold] = self._counts(places == fold)
        self.tested += self._counts((places == TEST) & self.eligible)
        self.testable += self._counts((places != LEFT_OUT) & self.eligible)

    def assign(self, group: np.ndarray, must_train: bool) -> int:
        counts = self._counts(group)
        if not must_train and self.eligible[group].all():
            self.testable += counts
            if counts @ (self.fraction * self.testable - self.tested - counts / 2) > 0:
                self.tested += counts
                return TEST
        fold = int(np.lexsort((self.in_folds.sum(axis=1), self.in_folds @ counts))[0])
        self.in_folds[fold] += counts
        return fold


def leaking(cases: Sequence[Case], pictures: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which test cases share a patient or a picture with a training case."""
    people = np.array([case.person for case in cases])
    trained = places >= 0
    tied = np.isin(people, people[trained]) | np.isin(pictures, pictures[trained])
    return tied & (places == TEST)
