"""A summary of the training set for planning. It includes no model's score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lesionboard.data.case import Case, Region, Scan
from lesionboard.runtime import evenly_spaced, in_threads

MEASURED_CASES = 200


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


def profile_of(cases: Sequence[Case], region: Region, load: Callable[[Case], Scan]) -> Profile:
    def share(case: Case) -> float:
        box = load(case).box
        assert box is not None
        return max(box.width, box.height) / max(case.width, case.height)

    typical = None
    if region != "none":
        median = np.median(list(in_threads(share, evenly_spaced(cases, MEASURED_CASES))))
        # In steps of a third of a doubling, so that a few more cases seldom change the views.
        typical = round(2 ** (round(3 * np.log2(median)) / 3), 3)
    side = int(np.median([max(case.width, case.height) for case in cases]))
    return Profile(len(cases), len({case.label for case in cases}), region, side, typical)
