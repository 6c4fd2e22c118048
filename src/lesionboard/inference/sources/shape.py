"""The lesion's shape and margin."""

from typing import Literal

import numpy as np

from lesionboard.data.case import Region
from lesionboard.data.views import require_region
from lesionboard.features.shape import NAMES, shape_features
from lesionboard.inference.costs import StageSizes
from lesionboard.inference.sources.base import Inputs, Source

SHAPE_MS = 2.0


class ShapeSource(Source):
    """Shape and margin features of the lesion, from its mask. It has no settings.

    Examples
    --------
    >>> ShapeSource().needs
    'mask'
    """

    kind: Literal["shape"] = "shape"

    @property
    def needs(self) -> Region:
        return "mask"

    def extract(self, inputs: Inputs) -> np.ndarray:
        require_region(inputs.scan, self.needs)
        return shape_features(inputs.scan)[None]

    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        return {"shape": SHAPE_MS}

    def names(self) -> list[str]:
        return list(NAMES)
