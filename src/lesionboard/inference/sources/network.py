"""A network's embedding, or its feature maps pooled over zones."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import model_validator

from lesionboard.data.case import REGIONS, Region
from lesionboard.data.views import View
from lesionboard.features.zones import Orientations, ZonePooling, band_zones, lesion_zones, oriented
from lesionboard.inference.architecture import Architecture, Part
from lesionboard.inference.costs import StageSizes, inference_ms
from lesionboard.inference.sources.base import Inputs, Source
from lesionboard.spec import fingerprint


class NetworkSource(Source):
    kind: Literal["network"] = "network"
    view: View
    architecture: Architecture
    parts: tuple[Part, ...]
    # Test-time augmentation: flips and rotations, whose features are averaged.
    orientations: Orientations = 1
    # Zone pooling of every part's output. Without it, the features are the last part's output.
    pooling: ZonePooling | None = None

    runs_network: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_formats(cls, stored: Any) -> Any:
        """Formats 1 and 2 have `flips`, and format 2 has `orientations` under `pooling`."""
        if not (isinstance(stored, dict) and "flips" in stored):
            return stored
        stored, pooling = dict(stored), dict(stored.get("pooling") or {})
        orientations = pooling.pop("orientations", 1 + stored.pop("flips"))
        return stored | {"orientations": orientations, "pooling": pooling or None}

    @property
    def needs(self) -> Region:
        zones = self.pooling.region if self.pooling else "none"
        return max(self.view.needs, zones, key=REGIONS.index)

    @property
    def views(self) -> tuple[View, ...]:
        return (self.view,)

    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        stages, passes = sizes(self.architecture), self.view.max_inputs * self.orientations
        return {
            fingerprint(self.view, self.orientations, self.parts[:count]): passes
            * inference_ms(stages[part.start : part.stop])
            for count, part in enumerate(self.parts, 1)
        }

    def through(self, inputs: Inputs, parts: int) -> np.ndarray:
        """The output of the first `parts` parts; any mirrored or turned inputs follow the others."""
        if parts == 0:
            return oriented(inputs.view(self.view).transpose(0, 3, 1, 2), self.orientations)
        return inputs.once(
            (self.view, self.orientations, self.parts[:parts]),
            lambda: inputs.engine.run(
                self.architecture, self.parts[parts - 1], self.through(inputs, parts - 1)
            ),
            self.view,
        )

    def extract(self, inputs: Inputs) -> np.ndarray:
        return self.by_orientation(inputs).mean(axis=0)

    def by_orientation(self, inputs: Inputs) -> np.ndarray:
        """(orientations, the view's inputs, features)."""
        if self.pooling:
            embedding = np.hstack([self.pooling.pool(*pair) for pair in self.maps(inputs)])
        else:
            embedding = self.through(inputs, len(self.parts))
        return embedding.reshape(self.orientations, -1, embedding.shape[1])

    def zones(self, inputs: Inputs, region: Region) -> np.ndarray:
        """(the view's inputs, zones, size, size)."""
        view = self.view

        def draw() -> np.ndarray:
            if region == "none":
                return np.stack([band_zones(view.size)] * len(view.windows(inputs.scan)))
            return np.stack([lesion_zones(o) for o in view.outlines(inputs.scan, region)])

        return inputs.once((view, region), draw)

    def maps(self, inputs: Inputs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each part's feature maps, with the weights of their zones."""
        pooling = self.pooling
        assert pooling is not None
        zones = self.zones(inputs, pooling.region)
        for count in range(1, len(self.parts) + 1):
            grid = pooling.grid(self.through(inputs, count))
            yield grid, oriented(pooling.weights(zones, grid.shape[1]), self.orientations)
