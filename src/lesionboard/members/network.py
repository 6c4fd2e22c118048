"""What the kinds that are built on a backbone share."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

from lesionboard.data.views import View
from lesionboard.errors import ParamsError
from lesionboard.features.zones import ZonePooling
from lesionboard.inference.architecture import Architecture, StageSize
from lesionboard.inference.costs import inference_ms
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.learners.networks.provenance import training_precision, weights_hash
from lesionboard.members.base import ViewMember
from lesionboard.members.features import Features, extracted, read_source, write_source
from lesionboard.members.job import Job
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import collector_paused
from lesionboard.tasks.task import Task

# The smaller sizes to try under a time budget.
SIZES = (448, 384, 336, 288, 224, 168, 128, 112, 96, 84, 64)
TYPICAL_WIDTH = 1000


class NetworkMember(ViewMember, ABC):
    backbone: str
    pretrained: bool = True

    @property
    @abstractmethod
    def passes(self) -> int:
        """How many mirrored or turned copies of each input go through the network."""

    @property
    def architecture(self) -> Architecture:
        return Architecture(name=self.backbone, size=self.view.size)

    def stages(self, job: Job) -> list[StageSize]:
        return job.sizes(self.architecture)

    @property
    def patch(self) -> int | None:
        """The side of the patches that a transformer cuts images into."""
        return int(named[1]) if (named := re.search(r"_patch(\d+)", self.backbone)) else None

    def smaller_size(self) -> int | None:
        multiple = self.patch or 16
        least = 96 if "ception" in self.backbone else 0  # the Inceptions need 75 pixels
        return next((s for s in SIZES if least <= s < self.view.size and s % multiple == 0), None)

    def exported(self, job: Job, tuned_stages: int | None, stops: list[int] | None = None) -> Task:
        seconds = 1.5 + sum(stage.weights for stage in self.stages(job)) * 1e-7
        seed = None if self.pretrained else job.seed
        provenance = [training_precision(job.work.cache)]
        if self.pretrained:
            provenance.append(weights_hash(job.work.weights_dir, self.backbone, job.work.cache))
        return job.task(
            prepare_network,
            self.architecture,
            tuned_stages,
            stops,
            seed,
            provenance,
            seconds=seconds,
        )

    def prepared(self, job: Job, tuned_stages: int | None) -> Task:
        """The task that gives the source before any tuning."""
        network = self.exported(job, tuned_stages)
        return job.task(_with_view, network, self.view, self.passes, seconds=0)

    def embeddings(self, job: Job, source: Task) -> Features:
        ms = inference_ms(self.stages(job)) * self.passes
        return extracted(
            job, source, ms=ms, width=TYPICAL_WIDTH, rows=self.view.max_inputs, accelerated=True
        )


def prepare_network(
    work: Workspace,
    out: Path,
    architecture: Architecture,
    tuned_stages: int | None,
    stops: list[int] | None,
    seed: int | None,
    provenance: list[str],
) -> None:
    """Fetch the weights, or draw them from `seed`, and export the graphs.

    With `stops`, the parts end at those stages, and their outputs are pooled over zones.
    `provenance` is only for the fingerprint, which every task that uses the network inherits.
    """
    with collector_paused():
        import torch

        from lesionboard.learners.networks.backbone import Backbone
        from lesionboard.learners.networks.export import export_parts

    torch.manual_seed(seed or 0)
    backbone = Backbone(architecture, pretrained=seed is None, weights_dir=work.weights_dir)
    pooling = (
        ZonePooling(region="none", channels_last=backbone.channels_last_maps) if stops else None
    )
    try:
        parts = export_parts(backbone, stops or backbone.stops(tuned_stages), work.blobs)
    except torch.onnx.OnnxExporterError as error:
        raise ParamsError(
            f"Backbone {architecture.name!r} cannot be exported at {architecture.size} pixels "
            f"({str(error)[:100]}): try its native size, or another network"
        ) from error
    source = NetworkSource(
        view=View(), architecture=architecture, parts=tuple(parts), pooling=pooling
    )
    write_source(work, out, source)


def _with_view(work: Workspace, out: Path, network: Path, view: View, orientations: int) -> None:
    write_source(
        work,
        out,
        read_source(network).model_copy(update={"view": view, "orientations": orientations}),
    )


def read_network(folder: Path) -> NetworkSource:
    source = read_source(folder)
    assert isinstance(source, NetworkSource)
    return source
