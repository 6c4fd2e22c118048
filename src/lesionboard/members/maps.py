"""The one pass of the finder's backbone over whole images, and the member kind that shares it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from lesionboard.data.case import REGIONS, Case, Region, Scan
from lesionboard.data.regions.marks import lesion_mask
from lesionboard.inference.engine import Engine
from lesionboard.inference.finder import FINER
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.maps import POOLING_MS, MapSource, feature_maps, reuse_maps
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.members.features import Features, each_case, read_source, write_source
from lesionboard.members.head import Head, HeadMember
from lesionboard.members.job import Fold, Job, Shard, SharedMaps
from lesionboard.members.network import read_network
from lesionboard.members.rows import Rows, write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.members.zones import Zones

TYPICAL_WIDTH = 3000
STORING_MS = 8
# The augmented copies: every other one is mirrored.
ZOOM, STRETCH, SHIFT, LOG_GAMMA = (0.85, 1.5), (0.9, 1.1), 0.08, 0.4


def shared_maps(job: Job, network: Zones, copies: int) -> SharedMaps:
    source, ms = network.source(job), copies * (STORING_MS + network.network_ms(job))
    return SharedMaps(source, job.per_shard(_store, source, copies, ms=ms, accelerated=True))


def _store(work: Workspace, out: Path, origin: Path, copies: int, shard: Shard) -> None:
    """Each case's maps and the lesion's share of each output point, a row for each copy."""
    network, targets = read_network(origin), []

    def maps() -> Iterator[np.ndarray]:
        for case, inputs in zip(shard.cases, each_case(work, network, shard.cases), strict=True):
            image, own = inputs.view(network.view)[0], [feature_maps(network, inputs)]
            lesions = [_lesions(inputs.scan, len(image))]
            for copy in range(1, copies):
                # Seeded by the picture, so that rows with different lesions of it line up.
                random = np.random.default_rng([int(case.digest, 16), copy])
                changed, lesion = _augmented(image, lesions[0], copy % 2 == 1, random)
                own.append(feature_maps(network, Inputs(Scan(changed), inputs.engine)))
                lesions.append(lesion)
            size = (FINER * len(own[0]),) * 2
            targets.append(
                np.stack([cv2.resize(m, size, None, 0, 0, cv2.INTER_AREA) for m in lesions])
            )
            yield np.stack(own)

    write_rows(out, maps())
    write_rows(out, targets, "targets")
    (out / "keys.json").write_text(json.dumps([case.key for case in shard.cases]))


def _lesions(scan: Scan, size: int) -> np.ndarray:
    marked = np.any([lesion_mask(s) for s in scan.findings if s.frame == scan.frame], axis=0)
    return cv2.resize(marked * np.uint8(255), (size, size), interpolation=cv2.INTER_AREA)


def _augmented(
    image: np.ndarray, lesions: np.ndarray, mirror: bool, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    size, zoom = len(image), np.exp(random.uniform(*np.log(ZOOM)))
    scales = np.array([(-1 if mirror else 1) * zoom * random.uniform(*STRETCH), zoom])
    offsets = size * (0.5 - scales / 2 + random.uniform(-SHIFT, SHIFT, 2))
    warp = np.column_stack([np.diag(scales), offsets])
    levels = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-LOG_GAMMA, LOG_GAMMA))
    image = cv2.LUT(image, levels.round().astype(np.uint8))
    return cv2.warpAffine(image, warp, (size, size)), cv2.warpAffine(lesions, warp, (size, size))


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

    def summary(self) -> str:
        return "the finder's feature maps, pooled over " + (
            "bands" if self.region == "none" else f"zones of the {self.region}"
        )

    def adapted(self, offered: Region) -> Self | None:
        return self.model_copy(update={"region": min(self.region, offered, key=REGIONS.index)})

    def features(self, job: Job, fold: Fold) -> list[Features]:
        assert job.maps is not None, "a plan with no finder leaves this member out"
        source = job.task(_as_source, job.maps.network, self.region, seconds=0)
        shards = job.per_shard(_pool, source, job.maps.shards, ms=3 * POOLING_MS)
        return [Features(source, shards, TYPICAL_WIDTH)]


def _as_source(work: Workspace, out: Path, network: Path, region: Region) -> None:
    write_source(work, out, MapSource(network=read_network(network), region=region))


def _pool(work: Workspace, out: Path, origin: Path, maps: list[Path], shard: Shard) -> None:
    source = read_source(origin)
    assert isinstance(source, MapSource)
    stored, engine = StoredMaps(source.network, maps), Engine(work.blobs)
    each = (stored.inputs(case, work.load(case), engine) for case in shard.cases)
    write_rows(out, (inputs.features(source) for inputs in each))
