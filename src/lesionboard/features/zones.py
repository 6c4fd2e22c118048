"""Pooling a network's feature maps over zones of the lesion.

One mean over a whole view dilutes a lesion with its surroundings, and a network's last layers
keep objects rather than texture. The middle layers, pooled zone by zone, keep both the texture
and where it lies.
"""

from math import isqrt
from typing import Literal

import cv2
import numpy as np

from lesionboard.data.case import Region
from lesionboard.spec import Spec

Orientations = Literal[1, 2, 4, 8]

# Distances from the lesion's edge, in radii of a disc of its area. Negative is inside.
CORE, RIM, RING = -0.35, 0.25, 0.8
BANDS = 3
EXTREME_SHARE = 1 / 32


def oriented(images: np.ndarray, count: int) -> np.ndarray:
    """(images, ..., rows, columns), followed by their mirror images and quarter turns."""
    if count > 1:
        images = np.concatenate([images, images[..., ::-1]])
    if count > 2:
        images = np.concatenate([images, images[..., ::-1, :]])
    return np.concatenate([images, images.swapaxes(-1, -2)]) if count > 4 else images


def lesion_zones(outline: np.ndarray) -> np.ndarray:
    """The core, the rim, the ring around the lesion, and the whole view, as (4, size, size)."""
    inside = outline.astype(np.uint8)
    outward, inward = (cv2.distanceTransform(a, cv2.DIST_L2, 3) for a in (1 - inside, inside))
    # With no edge in the view, OpenCV gives the largest float.
    distance = (outward - inward).clip(-1e6, 1e6) / np.float32(
        np.sqrt(max(int(inside.sum()), 1) / np.pi)
    )
    ring = (distance > 0) & (distance < RING)
    return np.stack([distance < CORE, np.abs(distance) < RIM, ring, np.ones_like(ring)])


def band_zones(size: int) -> np.ndarray:
    """With no lesion marked: bands from top to bottom, and the whole view."""
    band = np.broadcast_to((np.arange(size) * BANDS // size)[:, None], (size, size))
    return np.stack([*(band == number for number in range(BANDS)), band >= 0])


class ZonePooling(Spec):
    region: Region  # what the zones are drawn from
    channels_last: bool = False

    def grid(self, output: np.ndarray) -> np.ndarray:
        """A stage's output as (inputs, rows, columns, channels)."""
        if output.ndim == 4:
            return output if self.channels_last else output.transpose(0, 2, 3, 1)
        side = isqrt(output.shape[1])
        tokens = output[:, -side * side :]
        # A few tokens have far larger norms than the rest, and would dominate every mean.
        tokens = tokens - tokens.mean(axis=2, keepdims=True)
        tokens /= np.sqrt((tokens**2).mean(axis=2, keepdims=True) + 1e-5)
        return tokens.reshape(len(tokens), side, side, -1)

    def weights(self, zones: np.ndarray, side: int) -> np.ndarray:
        """Each cell's share in each zone of (inputs, zones, size, size). An empty zone is the view."""
        planes = zones.reshape(-1, *zones.shape[2:]).astype(np.float32)
        cells = np.stack(
            [cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in planes]
        )
        cells = cells.reshape(*zones.shape[:2], side, side) + np.float32(1e-6)
        return cells / cells.sum(axis=(2, 3), keepdims=True)

    def pool(self, grid: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(inputs, features)."""
        cells = grid.reshape(len(grid), -1, grid.shape[3])
        # Not `@`: BLAS would wake its threads, which then spin on cores that the networks need.
        means = np.einsum("izc,icf->izf", weights.reshape(*weights.shape[:2], -1), cells)
        pooled = [means.reshape(len(cells), -1)]
        if self.region == "none":
            # An unmarked lesion covers few cells, and shows in the spread and the extremes.
            ranked, few = np.sort(cells, axis=1), max(1, int(cells.shape[1] * EXTREME_SHARE))
            pooled += [cells.std(axis=1), ranked[:, :few].mean(1), ranked[:, -few:].mean(1)]
        return np.hstack(pooled)
