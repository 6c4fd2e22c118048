"""A frozen backbone's middle layers, pooled over zones of the lesion, under a conventional head."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from lesionboard.data.case import REGIONS, Region
from lesionboard.data.views import View
from lesionboard.errors import ParamsError
from lesionboard.features.zones import Orientations
from lesionboard.inference.costs import inference_ms
from lesionboard.members.features import Features, extracted, write_source
from lesionboard.members.head import Head, HeadMember
from lesionboard.members.job import Fold, Job
from lesionboard.members.network import NetworkMember, read_network
from lesionboard.members.workspace import Workspace
from lesionboard.tasks.task import Task

MOST_CONVOLUTIONAL_STAGES = 8  # a network with more stages than this is a transformer
TRANSFORMER_DEPTHS = (5 / 12, 7 / 12)
POOLING_MS = 1.5
TYPICAL_WIDTH = 1500


class Zones(NetworkMember, HeadMember):
    head: Head = "ridge"
    layers: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(None, min_length=1)
    region: Region = "mask"
    orientations: Orientations = 1

    @model_validator(mode="before")
    @classmethod
    def _from_flips(cls, stored: Any) -> Any:
        """Plans and parameters of version 0.1.0 may say `flips` for two orientations."""
        if not (isinstance(stored, dict) and "flips" in stored):
            return stored
        stored = dict(stored)
        if stored.pop("flips") and stored.get("orientations", 1) == 1:
            stored["orientations"] = 2
        return stored

    @property
    def passes(self) -> int:
        return self.orientations

    def summary(self) -> str:
        zones = {"mask": "zones of the mask", "box": "zones of the box", "none": "bands"}
        turns = f" in {self.orientations} orientations" if self.orientations > 1 else ""
        return f"{self.backbone}, frozen, pooled over {zones[self.region]}{turns}"

    def _layers(self, job: Job) -> list[int]:
        count = len(self.stages(job)) - 2  # less the stem and the pooling
        if count < max(self.layers or [1]):
            raise ParamsError(
                f"Backbone {self.backbone!r} has {count} stages: lower `layers`, or use another"
            )
        if self.layers:
            return sorted(set(self.layers))
        if count > MOST_CONVOLUTIONAL_STAGES:
            return [round(count * depth) for depth in TRANSFORMER_DEPTHS]
        return sorted({max(1, count - 2), max(1, count - 1)})

    def source(self, job: Job) -> Task:
        network = self.exported(job, None, [layer + 1 for layer in self._layers(job)])
        return job.task(_with_zones, network, self.view, self.region, self.orientations, seconds=0)

    def network_ms(self, job: Job) -> float:
        return inference_ms(self.stages(job)[: self._layers(job)[-1] + 1]) * self.orientations

    def features(self, job: Job, fold: Fold) -> list[Features]:
        source, ms = self.source(job), POOLING_MS + self.network_ms(job)
        return [
            extracted(
                job, source, ms=ms, width=TYPICAL_WIDTH, rows=self.view.max_inputs, accelerated=True
            )
        ]

    def adapted(self, offered: Region) -> Self | None:
        region = min(self.region, offered, key=REGIONS.index)
        member = super().adapted(offered)
        return member and member.model_copy(update={"region": region})

    def cheaper(self) -> Self | None:
        if self.orientations > 1:
            return self.model_copy(update={"orientations": self.orientations // 2})
        size = self.smaller_size()
        return self.with_size(size) if size else None


def _with_zones(
    work: Workspace, out: Path, network: Path, view: View, region: Region, orientations: int
) -> None:
    source = read_network(network)
    assert source.pooling is not None
    pooling = source.pooling.model_copy(update={"region": region})
    changes = {"view": view, "pooling": pooling, "orientations": orientations}
    write_source(work, out, source.model_copy(update=changes))
