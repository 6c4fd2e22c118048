"""The finder's stored feature maps, and the member kind that shares them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from lesionboard.data.case import REGIONS, Case, Region, Scan
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.maps import POOLING_MS, MapSource, reuse_maps
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.members.features import Features, read_source, write_source
from lesionboard.members.head import Head, HeadMember
from lesionboard.members.job import Fold, Job, Shard
from lesionboard.members.network import read_network
from lesionboard.members.rows import Rows, write_rows
from lesionboard.members.workspace import Workspace

TYPICAL_WIDTH = 3000


class StoredMaps:
    def __init__(self, network: NetworkSource, shards: Sequence[Path]) -> None:
        self.network, self.maps, self.targets = network, Rows(shards), Rows(shards, "targets")
        keys = [key for shard in shards for key in json.loads((shard / "keys.json").read_bytes())]
        self._positions = {key: position for position, key in enumerate(keys)}

    def inputs(self, case: Case, scan: Scan, engine: Engine) -> Inputs:
        """Inputs for which the backbone need not run again."""
        inputs, row = Inputs(scan, engine), self.maps.rows_of([self._positions[case.key]])[0]
        reuse_maps(self.network, inputs, self.maps.row(row))
        return inputs


class Maps(HeadMember):
    """The finder's feature maps, pooled over zones of the lesion. It costs no pass of its own."""

    head: Head = "ridge"
    region: Region = "mask"

    @property
    def evidence(self) -> str:
        return "surroundings"

    def summary(self) -> str:
        return "the finder's feature maps, pooled over " + (
            "bands" if self.region == "none" else f"zones of the {self.region}"
        )

    def adapted(self, offered: Region) -> Self | None:
        return self.model_copy(update={"region": min(self.region, offered, key=REGIONS.index)})

    def features(self, job: Job, fold: Fold) -> list[Features]:
        assert job.maps is not None, "a plan with no finder leaves this member out"
        source = job.task(_as_source, job.maps.network, self.region, seconds=0)
        shards = [
            job.for_shard(shard, _pool, source, job.maps.holding(shard), ms=3 * POOLING_MS)
            for shard in job.shards
        ]
        return [Features(source, shards, TYPICAL_WIDTH)]


def _as_source(work: Workspace, out: Path, network: Path, region: Region) -> None:
    write_source(work, out, MapSource(network=read_network(network), region=region))


def _pool(work: Workspace, out: Path, origin: Path, maps: list[Path], shard: Shard) -> None:
    source = read_source(origin)
    assert isinstance(source, MapSource)
    stored, engine = StoredMaps(source.network, maps), Engine(work.blobs)
    each = (stored.inputs(case, work.load(case), engine) for case in shard.cases)
    write_rows(out, (inputs.features(source) for inputs in each))
