"""Placing a mask's planes on an image's frames, in patient coordinates."""

from itertools import product

import cv2
import numpy as np

from lesionboard.data.case import Box
from lesionboard.data.formats.base import Stack
from lesionboard.data.regions.labels import Planes
from lesionboard.errors import DataError

NUDGE = 1e-4  # of a voxel, so that rounding errors never decide a tie
ROWS_AT_ONCE = 256
OUTSIDE = "by their coordinates, it lies outside the image: check that it belongs to this image"


def aligned(planes: dict[int, np.ndarray], placements: np.ndarray, image: Stack) -> Planes:
    """Each of the image's pixels takes the mask's voxel that holds its centre.

    `placements` are those of the mask's frames, of which `planes` are the marked ones.
    """
    assert image.placements is not None
    from_patient = np.linalg.inv(image.placements)
    drawn: Planes = {}
    for index, plane in planes.items():
        x, y, width, height = cv2.boundingRect(plane.view(np.uint8))
        slab = list(
            product((y - 0.5, y + height - 0.5), (x - 0.5, x + width - 0.5), (-0.5, 0.5), [1])
        )
        corners = from_patient @ placements[index] @ np.transpose(slab)
        low, high = corners.min(axis=2), corners.max(axis=2)
        to_mask = np.linalg.inv(placements[index]) @ image.placements
        for frame in np.flatnonzero((low[:, 2] <= 2 * NUDGE) & (high[:, 2] >= -2 * NUDGE)).tolist():
            top, left = np.floor(low[frame, :2]).clip(-1, 1e6).astype(int).tolist()
            bottom, right = np.ceil(high[frame, :2]).clip(-1, 1e6).astype(int).tolist()
            window = Box(left, top, right - left + 1, bottom - top + 1).clip(image.shape)
            if window and (inside := _sampled(plane, to_mask[frame], window)).any():
                drawn.setdefault(frame, np.zeros(image.shape, bool))[window.slices] |= inside
    if planes and not drawn:
        raise DataError(OUTSIDE)
    return drawn


def _sampled(plane: np.ndarray, to_mask: np.ndarray, window: Box) -> np.ndarray:
    columns = np.arange(window.x, window.x + window.width)
    inside = np.zeros((window.height, window.width), bool)
    for start in range(0, window.height, ROWS_AT_ONCE):
        rows = window.y + np.arange(start, min(start + ROWS_AT_ONCE, window.height))[:, None]
        row, column, depth = (
            np.floor(axis[0] * rows + axis[1] * columns + axis[3] + 0.5 + NUDGE).astype(int)
            for axis in to_mask[:3]
        )
        hit = (depth == 0) & (row >= 0) & (column >= 0)
        hit &= (row < plane.shape[0]) & (column < plane.shape[1])
        inside[start : start + ROWS_AT_ONCE][hit] = plane[row[hit], column[hit]]
    return inside
