"""Shape and margin features under a conventional head."""

from typing import Self

from lesionboard.data.case import Region
from lesionboard.features.shape import NAMES
from lesionboard.inference.sources.shape import ShapeSource
from lesionboard.members.features import Features, extracted
from lesionboard.members.head import HeadMember
from lesionboard.members.job import Fold, Job


class Shape(HeadMember):
    def features(self, job: Job, fold: Fold) -> list[Features]:
        source = ShapeSource(solid=all(case.solid for case in job.cases))
        return [extracted(job, source, ms=2, width=len(NAMES))]

    def adapted(self, offered: Region) -> Self | None:
        return self if offered == "mask" else None
