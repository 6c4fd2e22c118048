"""Masks in NIfTI, NRRD and MetaImage, whose geometry may be missing."""

from functools import partial

import numpy as np

from lesionboard.data.formats.base import LPS_TO_RAS, Stack
from lesionboard.data.formats.itk import ItkVolume, Segment
from lesionboard.data.formats.volume import Volume
from lesionboard.data.regions.labels import Label, Planes
from lesionboard.data.regions.pixel_masks import pixel_labels, place
from lesionboard.errors import DataError

NO_GEOMETRY = "it has no place in the patient (no qform or sform, or only a default one)"


def volume_labels(mask: Volume, image: Stack) -> list[Label]:
    segments = mask.segments if isinstance(mask, ItkVolume) else []
    mask = _with_usable_geometry(mask, image)
    if segments:
        return [Label(partial(_segment, mask, s, image), s.name, s.value) for s in segments]
    return pixel_labels(mask, image)


def _segment(mask: Volume, segment: Segment, image: Stack) -> Planes:
    depth, planes = mask.grid[2], {}
    for index in range(depth):
        if (plane := mask.stored(segment.layer * depth + index) == segment.value).any():
            planes[index] = np.ascontiguousarray(plane)
    return place(mask, planes, image)


def _is_bare(volume: Volume) -> bool:
    """Whether it was saved from a plain array, with no affine or a library's default."""
    defaults = np.eye(4), LPS_TO_RAS
    return not volume.has_geometry or any(np.allclose(volume.affine, each) for each in defaults)


def _with_usable_geometry(mask: Volume, image: Stack) -> Volume:
    whole = image.whole
    if isinstance(whole, Volume) and whole.grid == mask.grid:
        voxel_for_voxel = _is_bare(mask) or not whole.has_geometry
        return mask.with_affine(whole.affine) if voxel_for_voxel else mask
    if not _is_bare(mask):
        return mask
    if image.placements is not None:
        at_origin = isinstance(whole, Volume) or np.allclose(image.placements[:, :2, 3], 0)
        if mask.has_geometry and at_origin and image.spacing in (None, (1, 1)):
            return mask  # the default is true here
        if image.count > 1:
            raise DataError(
                f"{NO_GEOMETRY}, so the order of its axes and slices is unknown: save it with the "
                "image's geometry"
            )
    return _as_picture(mask, image)


def _as_picture(mask: Volume, image: Stack) -> Volume:
    """ITK's arrays run across, then down. Another tool's order shows only in the array's shape."""
    rows_first = mask.grid[:2] == image.shape
    if rows_first and image.shape[0] == image.shape[1]:
        if not np.allclose(mask.affine, LPS_TO_RAS):
            raise DataError(
                f"{NO_GEOMETRY}, so rows cannot be told from columns: save it as PNG, or with the "
                "image's geometry"
            )
        rows_first = False
    picture = mask.with_affine(LPS_TO_RAS[:, [1, 0, 2, 3]] if rows_first else LPS_TO_RAS)
    picture.placements = None
    return picture
