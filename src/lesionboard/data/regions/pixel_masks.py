"""The labels of a mask that is made of pixels."""

from functools import partial
from typing import Any

import numpy as np

from lesionboard.data.formats.base import Stack
from lesionboard.data.regions.alignment import aligned
from lesionboard.data.regions.labels import WHITE, Label, Planes
from lesionboard.data.regions.levels import NOISE, Levels, find_levels
from lesionboard.errors import DataError


def pixel_labels(mask: Stack, image: Stack) -> list[Label]:
    if mask.phase_count > 1:
        if mask.phase_count != image.whole.phase_count:
            raise DataError(
                f"it has {mask.phase_count} phases or channels: save it as one label map"
            )
        mask = mask.in_phase(image.phase)
    frames = {index: plane for index in range(mask.count) if (plane := mask.stored(index)).any()}
    if not frames:
        place(mask, {}, image)  # an empty mask of the wrong size is still the wrong mask
        return []
    planes = np.stack([np.atleast_3d(plane) for plane in frames.values()])
    levels = find_levels(planes * np.uint8(255) if planes.dtype == bool else planes, mask.lossy)
    if levels is None:
        return []
    return [
        Label(
            partial(_level, mask, list(frames), levels, number, image),
            tolerance=0 if levels.exact else NOISE * (np.abs(levels.values).max() > 2 * NOISE),
            **_described(value, mask, levels.exact),
        )
        for number, value in enumerate(levels.values, 1)
    ]


def _described(value: np.ndarray, mask: Stack, exact: bool) -> dict[str, Any]:
    channels = [float(channel) if exact else round(float(channel)) for channel in value]
    grey = len(set(channels)) == 1
    colour = tuple(int(channel) for channel in np.resize(channels, 3))
    return {
        "value": mask.palette.get(colour, channels[0] if grey else None),
        "colour": colour if not grey or colour == WHITE else None,
    }


def _level(mask: Stack, frames: list[int], levels: Levels, number: int, image: Stack) -> Planes:
    planes = {}
    for index, numbers in zip(frames, levels.numbers, strict=True):
        if (inside := numbers == number).any():
            planes[index] = np.zeros(mask.shape, bool)
            planes[index][levels.window.slices] = inside
    return place(mask, planes, image)


def place(mask: Stack, planes: dict[int, np.ndarray], image: Stack) -> Planes:
    """Align the mask in patient coordinates if both files have them, else frame by frame."""
    if mask.placements is not None and image.placements is not None:
        same_grid = mask.shape == image.shape and mask.count == image.count
        if not (same_grid and np.allclose(mask.placements, image.placements, atol=1e-3)):
            return aligned(planes, mask.placements, image)
    if mask.count not in (1, image.count):
        raise DataError(f"it has {mask.count} frames and the image {image.count}: match them")
    # A mask may be drawn on the stored frame, or on the cropped picture that `preview` writes.
    crop = image.crop
    if mask.shape != image.shape:
        if not crop or mask.shape != (crop.height, crop.width):
            raise DataError(
                f"its size is {mask.shape[1]} x {mask.shape[0]} and the image's is "
                f"{image.shape[1]} x {image.shape[0]}: export it at the image's size"
            )
        below, right = np.subtract(image.shape, mask.shape) - (crop.y, crop.x)
        planes = {i: np.pad(p, ((crop.y, below), (crop.x, right))) for i, p in planes.items()}
    return {None if mask.count == 1 else index: plane for index, plane in planes.items()}
