"""How well the finder's outlines match the experts' regions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lesionboard.data.case import Case, Scan
from lesionboard.data.regions.marks import Outline, filled, lesion_mask
from lesionboard.runtime import in_threads
from lesionboard.spec import Spec

FOUND_DICE = 0.3
TOUCHING = 0.1  # a mark with less of its area on a lesion is false


class FinderScores(Spec):
    images: int  # with a region, or of the normal class
    lesions: int
    dice: float | None  # the mean over images with a region; 0 where nothing was reported
    found: float | None  # the share of lesions that some mark matches
    false_marks: float  # per image

    def metrics(self) -> dict[str, float]:
        shown = {"dice": self.dice, "lesions_found": self.found, "false_marks": self.false_marks}
        return {name: value for name, value in shown.items() if value is not None}

    def __str__(self) -> str:
        false = f"{self.false_marks:.2f} false marks per image"
        if self.dice is None:
            return false
        return f"Dice {self.dice:.3f}, {self.found:.0%} of {self.lesions} lesions found, {false}"


class Match(NamedTuple):
    """One image's marks against its lesions."""

    case: int  # the first of the image's rows
    dice: float | None
    found: list[bool]
    false_marks: int


def dice(first: np.ndarray, second: np.ndarray) -> float:
    both = np.count_nonzero(first & second)
    return float(2 * both / (np.count_nonzero(first) + np.count_nonzero(second) or 1))


def match_marks(
    cases: Sequence[Case],
    outlines: Sequence[list[Outline]],
    load: Callable[[Case], Scan],
    normal_class: str | None,
    *,
    stored: bool,
) -> list[Match]:
    """`outlines` are those reported for each case, in the `stored` frame's pixels or the scan's.

    In a volume, each lesion and mark is taken on its own frame, and they are compared in plane.
    """
    rows_of = defaultdict(list)
    for index, case in enumerate(cases):
        normal = normal_class and (case.label or "").casefold() == normal_class.casefold()
        if case.region != "none" or normal:
            rows_of[case.digest].append(index)

    def match(rows: list[int]) -> Match:
        scans = [finding for row in rows for finding in load(cases[row]).findings]
        shape, (left, top) = scans[0].pixels.shape[:2], scans[0].origin if stored else (0, 0)
        lesions = [lesion_mask(scan) for scan in scans if scan.box]
        marks = [filled([[(x - left, y - top) for x, y in o]], shape) for o in outlines[rows[0]]]
        truth, marked = (np.any([np.zeros(shape, bool), *m], axis=0) for m in (lesions, marks))
        return Match(
            case=rows[0],
            dice=dice(truth, marked) if lesions else None,
            found=[any(dice(lesion, mark) > FOUND_DICE for mark in marks) for lesion in lesions],
            false_marks=sum(bool(truth[mark].mean() < TOUCHING) for mark in marks),
        )

    return list(in_threads(match, list(rows_of.values())))


def finder_scores(matches: Sequence[Match]) -> FinderScores | None:
    if not matches:
        return None
    dices = [match.dice for match in matches if match.dice is not None]
    found = [hit for match in matches for hit in match.found]
    return FinderScores(
        images=len(matches),
        lesions=len(found),
        dice=float(np.mean(dices)) if dices else None,
        found=float(np.mean(found)) if found else None,
        false_marks=float(np.mean([match.false_marks for match in matches])),
    )
