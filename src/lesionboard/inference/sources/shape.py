"""The lesion's shape and margin."""

from typing import ClassVar, Literal

import numpy as np

from lesionboard.data.case import Region
from lesionboard.data.views import require_region
from lesionboard.features.shape import NAMES, SOLID_NAMES, shape_features, solid_features
from lesionboard.inference.costs import StageSizes
from lesionboard.inference.sources.base import Inputs, Source

SHAPE_MS = 2.0


class ShapeSource(Source):
    """Shape and margin features of the lesion, from its mask.

    Parameters
    ----------
    solid : bool, default=False
        Whether to add its size and shape in three dimensions, which need a mask volume.

    Examples
    --------
    >>> ShapeSource().needs
    'mask'
    """

    kind: Literal["shape"] = "shape"
    solid: bool = False

    reads_every_slice: ClassVar[bool] = False  # it takes them together

    @property
    def needs(self) -> Region:
        return "mask"

    @property
    def may_be_missing(self) -> bool:
        return self.solid

    def extract(self, inputs: Inputs) -> np.ndarray:
        scan = inputs.scan
        require_region(scan, self.needs)
        rows = np.array([shape_features(own) for own in (scan, *scan.slices)])
        if not self.solid:
            return rows
        return np.hstack([rows, np.tile(solid_features(scan.solid), (len(rows), 1))])

    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        return {"shape": SHAPE_MS}

    def names(self) -> list[str]:
        return [*NAMES, *SOLID_NAMES * self.solid]
