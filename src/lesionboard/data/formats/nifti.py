"""NIfTI volumes. Frames run along the file's third axis, then through time."""

import gzip
import io
from itertools import product

import nibabel
import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from lesionboard.data.formats.base import Stack
from lesionboard.errors import DataError

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
NIFTI2_HEADER_SIZE = 540


class Nifti(Stack):
    affine: np.ndarray

    def __init__(self, content: bytes) -> None:
        raw = io.BytesIO(content)
        stream = gzip.GzipFile(fileobj=raw) if content.startswith(b"\x1f\x8b") else raw
        size = stream.read(4)
        stream.seek(0)
        second = NIFTI2_HEADER_SIZE in (int.from_bytes(size, "little"), int.from_bytes(size, "big"))
        self.image = image = (nibabel.Nifti2Image if second else nibabel.Nifti1Image).from_stream(
            stream
        )
        if not 2 <= len(image.shape) <= 4:
            raise DataError(f"it has {len(image.shape)} dimensions: save it with 2, 3 or 4")
        *plane, self.depth, times = (*image.shape, 1, 1)[:4]

        # As a radiologist sees a slice: head or front at the top, patient's right or front at the left.
        world_axis, direction = io_orientation(image.affine)[:2].T
        across = int(np.argmin(world_axis))
        self.turn = np.array([[int(axis == across), -direction[axis]] for axis in (0, 1)])
        self.affine = image.affine @ inv_ornt_aff(
            np.vstack([self.turn, [2, 1]]), (*plane, self.depth)
        )
        super().__init__(self.depth * times, plane[1 - across], plane[across])

        unit = MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
        zooms = [unit * float(zoom) for zoom in image.header.get_zooms()[:2]]
        if min(zooms) > 0:
            self.spacing = zooms[1 - across], zooms[across]
            self.aspect = self.spacing[0] / self.spacing[1]

    def frame(self, index: int) -> np.ndarray:
        time, depth = divmod(index, self.depth)
        where = (slice(None), slice(None), depth, time)[: len(self.image.shape)]
        return apply_orientation(np.asarray(self.image.dataobj[where]), self.turn)


class Aligned(Stack):
    """A mask volume, sampled at the voxels of its image."""

    def __init__(self, mask: Nifti, image: Stack, image_affine: np.ndarray) -> None:
        depth = image.depth if isinstance(image, Nifti) else image.count
        super().__init__(image.count, *image.shape)
        self.volume = np.stack([mask.lesion(index) for index in range(mask.depth)], axis=2)
        self.to_mask, self.depth = np.linalg.inv(mask.affine) @ image_affine, depth
        # Only the image's voxels within the lesion's bounds need to be looked up.
        filled = [np.flatnonzero(self.volume.any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1))]
        self.low = self.high = np.zeros(3, int)
        if len(filled[0]):
            corners = list(product(*((along[0] - 1, along[-1] + 1) for along in filled)))
            bounds = nibabel.affines.apply_affine(np.linalg.inv(self.to_mask), corners)
            self.low = np.clip(np.ceil(bounds.min(axis=0)), 0, (*self.shape, depth)).astype(int)
            self.high = np.clip(bounds.max(axis=0) + 1, 0, (*self.shape, depth)).astype(int)
            if (self.high <= self.low).any():
                raise DataError("by their affines, it lies outside the image: export both again")

    def frame(self, index: int) -> np.ndarray:
        plane, depth = np.zeros(self.shape, bool), index % self.depth
        if not self.low[2] <= depth < self.high[2]:
            return plane
        columns = np.arange(self.low[1], self.high[1])
        for row in range(self.low[0], self.high[0]):
            points = np.column_stack(np.broadcast_arrays(row, columns, depth))
            voxels = np.rint(nibabel.affines.apply_affine(self.to_mask, points)).astype(int)
            inside = ((voxels >= 0) & (voxels < self.volume.shape)).all(axis=1)
            plane[row, columns[inside]] = self.volume[tuple(voxels[inside].T)]
        return plane
