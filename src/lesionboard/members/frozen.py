"""A frozen backbone under a conventional head."""

from typing import Self

from lesionboard.members.features import Features
from lesionboard.members.head import HeadMember
from lesionboard.members.job import Fold, Job
from lesionboard.members.network import NetworkMember


class Frozen(HeadMember, NetworkMember):
    flips: bool = False

    @property
    def passes(self) -> int:
        return 2 if self.flips else 1

    def summary(self) -> str:
        return f"{self.backbone}, frozen"

    def features(self, job: Job, fold: Fold) -> list[Features]:
        return [self.embeddings(job, self.prepared(job, None))]

    def cheaper(self) -> Self | None:
        if self.flips:
            return self.model_copy(update={"flips": False})
        size = self.smaller_size()
        return self.with_size(size) if size else None
