"""A summary of the training set for planning. It includes no model's score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lesionboard.data.case import REGIONS, Case, Region, Scan, covers
from lesionboard.runtime import evenly_spaced, in_threads

MEASURED_CASES = 200
# The share of a class that may lack a region before its absence counts as a hint.
STRAY_SHARE = 0.02


@dataclass(frozen=True)
class Profile:
    cases: int
    classes: int
    region: Region
    side: int  # the median image's longer side, in pixels
    lesion_share: float | None  # the median lesion's longer side, as a share of its image's

    def __str__(self) -> str:
        regions = {"mask": "masks", "box": "boxes", "none": "no regions"}[self.region]
        lesions = f", lesions about {self.lesion_share:.0%} of that" if self.lesion_share else ""
        return (
            f"{self.cases:,} cases of {self.classes} classes with {regions}, "
            f"images about {self.side} pixels across{lesions}"
        )


def usable_region(cases: Sequence[Case], allowed: str) -> Region:
    """The most detailed kind of region (mask, box or none) that nearly all cases of each class have.

    If one class often lacked the region, its absence would leak the label.
    """
    totals = Counter(case.label for case in cases)
    for region in reversed(REGIONS[1:]):
        lacking = Counter(case.label for case in cases if not covers(case.region, region))
        rare = all(count <= STRAY_SHARE * totals[label] for label, count in lacking.items())
        if rare and allowed in ("auto", region):
            return region
    return "none"


def profile_of(cases: Sequence[Case], region: Region, load: Callable[[Case], Scan]) -> Profile:
    def share(case: Case) -> float:
        box = load(case).box
        assert box is not None
        return max(box.width, box.height) / max(case.width, case.height)

    typical = None
    if region != "none":
        measured = evenly_spaced([c for c in cases if c.region != "none"], MEASURED_CASES)
        median = np.median(list(in_threads(share, measured)))
        # In steps of a third of a doubling, so that a few more cases seldom change the views.
        typical = round(2 ** (round(3 * np.log2(median)) / 3), 3)
    side = int(np.median([max(case.width, case.height) for case in cases]))
    return Profile(len(cases), len({case.label for case in cases}), region, side, typical)
