"""How bright a lesion is. From one phase to the next, that is its enhancement or wash-out."""

from typing import NamedTuple

import cv2
import numpy as np

from lesionboard.data.case import Box, Scan
from lesionboard.data.regions.marks import lesion_mask

RING = (0.15, 0.6)  # the tissue that it is compared with, in radii from its edge


class Brightness(NamedTuple):
    signal: float  # the logarithm of its mean stored value; it means little but between views
    contrast: float  # against the tissue round it, from -1 to 1, which no gain changes


def brightness(scan: Scan) -> Brightness:
    """Of a scan with a mask or a box, averaged over the lesion's slices."""
    return Brightness(*np.mean([_on_slice(own) for own in (scan, *scan.slices)], axis=0).tolist())


def _on_slice(scan: Scan) -> Brightness:
    assert scan.box is not None
    box, reach = scan.box, max(scan.box[2:]) // 2 + 3
    around = Box(box.x - reach, box.y - reach, box.width + 2 * reach, box.height + 2 * reach)
    area = (around.clip(scan.pixels.shape) or box).slices
    inside, pixels = lesion_mask(scan)[area], scan.pixels[area].astype(np.float32)
    # CT has negative values.
    grey = (pixels.mean(axis=2) if pixels.ndim == 3 else pixels) - min(scan.limits[0], 0)
    radius = np.sqrt(inside.sum() / np.pi)
    distance = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3)
    ring = (distance > RING[0] * radius) & (distance <= RING[1] * radius + 1)
    lesion = float(grey[inside].mean()) + 1e-6
    tissue = float(np.median(grey[ring])) if ring.any() else lesion
    return Brightness(float(np.log(lesion)), (lesion - tissue) / (lesion + tissue))
