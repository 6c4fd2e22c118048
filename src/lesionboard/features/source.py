"""Sources: what turns a scan into a member's features, in training and in serving alike."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from lesionboard.data.case import REGIONS, Region, Scan
from lesionboard.data.views import View, require_region
from lesionboard.features import shape
from lesionboard.features.texture import Family, grey_patches, texture_features, texture_names
from lesionboard.features.texture.microstructure import (
    microstructure_features,
    microstructure_names,
)
from lesionboard.features.zones import ZonePooling, band_zones, lesion_zones, oriented
from lesionboard.networks.engine import Engine
from lesionboard.networks.spec import Architecture, Part
from lesionboard.spec import Spec


class Inputs:
    """One scan, and all that has been computed from it, so that members share the work."""

    def __init__(self, scan: Scan, engine: Engine) -> None:
        self.scan, self.engine = scan, engine
        self._done: dict[Hashable, np.ndarray] = {}

    def once(self, key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._done:
            self._done[key] = compute()
        return self._done[key]

    def view(self, view: View) -> np.ndarray:
        return self.once(view, lambda: view.render(self.scan))

    def features(self, source: "Source") -> np.ndarray:
        """(the view's inputs, features) of float32."""
        return self.once(source, lambda: source.extract(self).astype(np.float32))


class NetworkSource(Spec):
    kind: Literal["network"] = "network"
    view: View
    architecture: Architecture
    parts: tuple[Part, ...]
    flips: bool = False
    pooling: ZonePooling | None = (
        None  # of every part's output; without it, the last is the features
    )

    @property
    def needs(self) -> Region:
        zones = self.pooling.region if self.pooling else "none"
        return max(self.view.needs, zones, key=REGIONS.index)

    @property
    def orientations(self) -> int:
        return self.pooling.orientations if self.pooling else 1 + self.flips

    def through(self, inputs: Inputs, parts: int) -> np.ndarray:
        """The output of the first `parts` parts; any mirrored or turned inputs follow the others."""
        if parts == 0:
            return oriented(inputs.view(self.view).transpose(0, 3, 1, 2), self.orientations)
        return inputs.once(
            (self.view, self.orientations, self.parts[:parts]),
            lambda: inputs.engine.run(
                self.architecture, self.parts[parts - 1], self.through(inputs, parts - 1)
            ),
        )

    def extract(self, inputs: Inputs) -> np.ndarray:
        if self.pooling:
            embedding = np.hstack([self.pooling.pool(*pair) for pair in self.maps(inputs)])
        else:
            embedding = self.through(inputs, len(self.parts))
        return embedding.reshape(self.orientations, -1, embedding.shape[1]).mean(axis=0)

    def maps(self, inputs: Inputs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each part's feature maps, with the weights of their zones."""
        pooling, view = self.pooling, self.view
        assert pooling is not None

        def draw() -> np.ndarray:
            if pooling.region == "none":
                return np.stack([band_zones(view.size)] * len(inputs.view(view)))
            return np.stack([lesion_zones(o) for o in view.outlines(inputs.scan, pooling.region)])

        zones = inputs.once((view, pooling.region), draw)
        for count in range(1, len(self.parts) + 1):
            grid = pooling.grid(self.through(inputs, count))
            yield grid, oriented(pooling.weights(zones, grid.shape[1]), self.orientations)


class _GreySource(Spec):
    view: View
    median_filter: bool

    @property
    def needs(self) -> Region:
        return self.view.needs

    def patches(self, inputs: Inputs) -> np.ndarray:
        return grey_patches(inputs.view(self.view), self.median_filter)


class TextureSource(_GreySource):
    kind: Literal["texture"] = "texture"
    families: tuple[Family, ...]

    def extract(self, inputs: Inputs) -> np.ndarray:
        return texture_features(self.patches(inputs), self.families)

    def names(self) -> list[str]:
        return texture_names(self.families)


class MicrostructureSource(_GreySource):
    kind: Literal["microstructure"] = "microstructure"
    codebook: str

    def extract(self, inputs: Inputs) -> np.ndarray:
        codebook = inputs.engine.step(self.codebook)
        return microstructure_features(self.patches(inputs), codebook)

    def names(self) -> list[str]:
        return microstructure_names()


class ShapeSource(Spec):
    kind: Literal["shape"] = "shape"

    @property
    def needs(self) -> Region:
        return "mask"

    def extract(self, inputs: Inputs) -> np.ndarray:
        require_region(inputs.scan, self.needs)
        return shape.shape_features(inputs.scan)[None]

    def names(self) -> list[str]:
        return list(shape.NAMES)


Source = Annotated[
    NetworkSource | TextureSource | MicrostructureSource | ShapeSource, Field(discriminator="kind")
]


def side_by_side(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """One case's features from several sources. If they differ in inputs, each is averaged first."""
    if len({len(block) for block in blocks}) > 1:
        blocks = [block.mean(axis=0, keepdims=True) for block in blocks]
    return np.hstack(blocks)
