"""The whole image's feature maps, which the finder reads and a member may pool."""

from typing import ClassVar, Literal

import numpy as np

from lesionboard.data.case import Region
from lesionboard.inference.costs import StageSizes
from lesionboard.inference.sources.base import Inputs, Source
from lesionboard.inference.sources.network import NetworkSource

# Maps are kept in one byte a value, in steps of this many standard deviations.
MAP_STEP = 1 / 20
POOLING_MS = 2.0


def feature_maps(network: NetworkSource, inputs: Inputs) -> np.ndarray:
    """The outputs of the network's parts side by side, as (rows, columns, channels) of int8."""

    def compute() -> np.ndarray:
        assert network.pooling is not None
        counts = range(1, len(network.parts) + 1)
        grids = [network.pooling.grid(network.through(inputs, count))[0] for count in counts]
        return np.concatenate([_quantised(grid, len(grids[0])) for grid in grids], axis=2)

    return inputs.once(("maps", network), compute, network.view)


def reuse_maps(network: NetworkSource, inputs: Inputs, maps: np.ndarray) -> None:
    """Give `inputs` the maps that an earlier task stored."""
    inputs.once(("maps", network), lambda: maps, network.view)


def _quantised(grid: np.ndarray, side: int) -> np.ndarray:
    grid = grid - grid.mean(axis=2, keepdims=True)
    grid /= MAP_STEP * np.sqrt(np.square(grid).mean(axis=2, keepdims=True) + 1e-6)
    levels = np.rint(grid).clip(-127, 127).astype(np.int8)
    if len(levels) == side:
        return levels
    cells = np.arange(side) * len(levels) // side
    return levels[cells[:, None], cells]


class MapSource(Source):
    """The finder's maps, pooled over zones of the lesion."""

    kind: Literal["maps"] = "maps"
    network: NetworkSource
    region: Region

    reads_every_slice: ClassVar[bool] = False  # only the largest has stored maps

    @property
    def needs(self) -> Region:
        return self.region

    def extract(self, inputs: Inputs) -> np.ndarray:
        assert self.network.pooling is not None
        pooling = self.network.pooling.model_copy(update={"region": self.region})
        grid = feature_maps(self.network, inputs)[None] * np.float32(MAP_STEP)
        zones = self.network.zones(inputs, self.region)
        return pooling.pool(grid, pooling.weights(zones, grid.shape[1]))

    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        return self.network.serving_costs(sizes) | {"maps": POOLING_MS}
