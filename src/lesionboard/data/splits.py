"""The split: an append-only ledger that keeps every patient and picture on one side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import Field

from lesionboard.data.case import Case
from lesionboard.data.duplicates import components, members_of, sharing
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


@dataclass
class Ledger:
    """The place (a fold, or TEST) of every person and picture that the study has held."""

    places: dict[str, int]
    folds: int

    @classmethod
    def read(cls, path: Path, folds: int) -> "Ledger":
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
    """Most binding first. The picture's key holds a renamed file in place."""
    row = [_row_key(case, case.split)] if case.split else []
    return [*row, case.person] if case.blank else [*row, case.person, f"picture/{case.digest}"]


def _row_key(case: Case, side: str) -> str:
    """The user's own split may put one patient, or one image, on both sides."""
    return f"{case.dataset}/{side}/{case.image}"


def split_cases(
    cases: Sequence[Case], pictures: np.ndarray, ledger: Ledger, options: Splitting, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's place (a fold, TEST or LEFT_OUT) and tied group. New cases join `ledger`."""
    groups = tied_groups(cases, pictures)
    known = dict(ledger.places)
    # With another number of folds, training patients stay in training but are dealt again.
    redeal = ledger.folds != options.folds
    sides = [_fixed_side(case, known) for case in cases]
    names = sorted({case.label or "" for case in cases})
    labels = np.array([names.index(case.label or "") for case in cases], int)
    eligible = _may_be_tested(cases, options)
    dealer = _Dealer(labels, options, eligible)

    places = np.full(len(cases), LEFT_OUT)
    waiting = []
    for group in members_of(groups):
        open_cases = []
        for index in group:
            place = next((known[key] for key in _keys(cases[index]) if key in known), LEFT_OUT)
            if sides[index] == "test":
                places[index] = TEST
            elif place >= 0 and not redeal:
                places[index] = place
            else:
                open_cases.append(index)
        _leave_out_bridges(cases, group, pictures, places, known)
        waiting += _follow(np.array(open_cases, int), places[group], sides, places)
    dealer.count(places)
    # Large groups go first, while small ones can still even things out.
    for group in sorted(waiting, key=lambda g: (-len(g), fingerprint(seed, cases[g[0]].person))):
        places[group] = dealer.deal(group, any(sides[index] == "train" for index in group))

    ledger.folds = options.folds
    if redeal:
        ledger.places = {k: at if at == TEST else at % options.folds for k, at in known.items()}
    for case, place in zip(cases, places.tolist(), strict=True):
        for key in _keys(case) if place != LEFT_OUT else []:
            if key not in ledger.places or (redeal and place >= 0 and ledger.places[key] >= 0):
                ledger.places[key] = place
    return places, groups


def _fixed_side(case: Case, known: dict[str, int]) -> str | None:
    """The side that the sheet or the ledger gives the case, if either does."""
    if case.split:
        other = "train" if case.split == "test" else "test"
        if _row_key(case, other) in known and _row_key(case, case.split) not in known:
            raise DataError(
                f"{case.image} was a {other} case, and `split` now says {case.split}: {RESET}"
            )
        return case.split
    place = next((known[key] for key in _keys(case) if key in known), None)
    return None if place is None else "test" if place == TEST else "train"


def _leave_out_bridges(
    cases: Sequence[Case],
    group: np.ndarray,
    pictures: np.ndarray,
    places: np.ndarray,
    known: dict[str, int],
) -> None:
    """Leave out a new row of a known patient whose picture is already in another place."""
    if len(set(places[group].tolist()) - {LEFT_OUT}) < 2:
        return
    placed = places.copy()
    for index in group:
        case = cases[index]
        is_new = known.get(_keys(case)[-1]) != placed[index]
        twins = placed[group[pictures[group] == pictures[index]]]
        if case.split is None and is_new and set(twins.tolist()) - {placed[index], LEFT_OUT}:
            places[index] = LEFT_OUT


def _follow(
    open_cases: np.ndarray, settled: np.ndarray, sides: list[str | None], places: np.ndarray
) -> list[np.ndarray]:
    """Put unplaced cases where their group is. Returns those that the dealer has to place."""
    if not len(open_cases):
        return []
    taken = set(settled.tolist()) - {LEFT_OUT}
    bound = np.array([sides[index] == "train" for index in open_cases])
    if not taken:
        return [open_cases]
    folds = taken - {TEST}
    if len(taken) == 1 and not (taken == {TEST} and bound.any()):
        places[open_cases] = taken.pop()
    elif folds:  # the others would bridge two places, and stay left out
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


class _Dealer:
    """Gives each group to the place that most lacks its classes."""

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

    def deal(self, group: np.ndarray, must_train: bool) -> int:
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
