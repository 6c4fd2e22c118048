"""Volumes with an affine. Frames run along the file's third axis, then through time."""

from typing import Any

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from lesionboard.data.formats.base import Stack
from lesionboard.errors import DataError


class Volume(Stack):
    """`voxels` is indexed by x, y, and any z and time. `affine` takes x, y, z to RAS."""

    def __init__(
        self, voxels: Any, affine: np.ndarray, zooms: tuple[float, ...], *, colour: bool = False
    ) -> None:
        self.voxels, self.affine, self.zooms = voxels, affine, zooms
        self.dimensions = len(voxels.shape) - colour
        if not 2 <= self.dimensions <= 4:
            raise DataError(f"it has {self.dimensions} dimensions: save it with 2, 3 or 4")
        *plane, depth, times = (*voxels.shape[: self.dimensions], 1, 1)[:4]
        self.grid = (*plane, depth)
        self.has_geometry = True  # false where the file says that its affine means nothing

        # As a radiologist sees a slice: head or front at the top, patient's right or front at the left.
        world_axis, direction = io_orientation(affine)[:2].T
        across = int(np.argmin(world_axis))
        self.turn = np.array([[int(axis == across), -direction[axis]] for axis in (0, 1)])
        super().__init__(depth * times, plane[1 - across], plane[across])
        turned = affine @ inv_ornt_aff(np.vstack([self.turn, [2, 1]]), self.grid)
        phases, slices = np.divmod(np.arange(self.count), depth)
        self.placements = np.tile(turned, (self.count, 1, 1))
        self.placements[:, :, 3] += slices[:, None] * turned[:, 2]
        if min(depth, times) > 1:  # one slice through time is a loop
            self.phases = phases
        if min(zooms[:2]) > 0:
            self.spacing = zooms[1 - across], zooms[across]
            self.aspect = self.spacing[0] / self.spacing[1]

    def frame(self, index: int) -> np.ndarray:
        time, depth = divmod(index, self.grid[2])
        where = (slice(None), slice(None), depth, time)[: self.dimensions]
        return apply_orientation(np.asarray(self.voxels[where]), self.turn)

    def with_affine(self, affine: np.ndarray) -> Volume:
        colour = self.dimensions < len(self.voxels.shape)
        return Volume(self.voxels, affine, self.zooms, colour=colour)
