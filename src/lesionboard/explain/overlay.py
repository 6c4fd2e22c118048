"""A scan as a picture, with its lesion outlined and heat on top."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from lesionboard.data.case import Box, Scan
from lesionboard.data.regions.marks import Outline

OPACITY = 0.55
OUTLINE = (255, 213, 74)
FOUND = (0, 200, 255)
OUTLINE_ON_HEAT = (255, 255, 255)


def _painted(heat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's colour and opacity."""
    levels = cv2.convertScaleAbs(heat, alpha=255)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return colours, OPACITY * np.sqrt(heat, dtype=np.float32)


def heat_layer(heat: np.ndarray | None) -> Image.Image:
    """The heat alone, on a transparent ground."""
    if heat is None:
        return Image.new("RGBA", (1, 1))
    colours, share = _painted(heat)
    return Image.fromarray(np.dstack([colours, cv2.convertScaleAbs(share, alpha=255)]))


def overlay(
    scan: Scan,
    heat: np.ndarray | None = None,
    longest_side: int | None = None,
    found: Sequence[Outline] = (),
) -> Image.Image:
    picture = scan.display()
    picture = picture.copy() if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    if heat is not None and heat.any():
        warm = Box(*cv2.boundingRect((heat > 0).view(np.uint8))).slices
        colours, share = _painted(heat[warm])
        picture[warm] = cv2.blendLinear(colours, picture[warm], share, 1 - share)
    colour = OUTLINE if heat is None else OUTLINE_ON_HEAT
    thickness = 1 + max(picture.shape) // 600
    if scan.mask is not None:
        for finding in scan.findings:
            if finding.frame == scan.frame and finding.mask is not None:
                marked = finding.mask.view(np.uint8)
                outlines, _ = cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
                cv2.drawContours(picture, outlines, -1, colour, thickness)
    elif scan.box:
        cv2.rectangle(picture, tuple(scan.box), colour, thickness)
    cv2.polylines(picture, [np.array(o, np.int32) for o in found], True, FOUND, thickness + 1)
    image = Image.fromarray(picture)
    if longest_side:
        image.thumbnail((longest_side, longest_side))
    return image


def as_decoded(scan: Scan) -> Image.Image:
    """With its region outlined. Without one, a grey scan stays grey."""
    return overlay(scan) if scan.box else Image.fromarray(scan.display())
