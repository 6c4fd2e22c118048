"""Outlines as polygons: how a found lesion is stored, answered and measured."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from lesionboard.data.case import Box, Scan

Outline = list[tuple[int, int]]  # (x, y) corners
TOLERANCE = 0.75  # pixels by which a polygon may leave the mask's edge


@dataclass(frozen=True)
class Mark:
    """A place where the finder sees a lesion."""

    outline: Outline  # in the scan's pixels
    frame: int
    confidence: float

    def on(self, scan: Scan) -> Scan:
        """The case's scan, with this mark as its region."""
        frame = next((each for each in scan.frames if each.frame == self.frame), scan)
        mask = filled([self.outline], frame.pixels.shape)
        box = Box(*cv2.boundingRect(mask.view(np.uint8)))
        return replace(frame.alone(), mask=mask, box=box, frames=())


def box_of(outline: Outline) -> Box:
    return Box(*cv2.boundingRect(np.array(outline, np.int32)))


def filled(outlines: list[Outline], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.array(outline, np.int32)], 1)
    return mask.view(bool)


def outline_of(mask: np.ndarray, origin: tuple[int, int] = (0, 0)) -> Outline:
    """The outer edge of the mask's largest part."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    edges, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=origin)
    corners = cv2.approxPolyDP(max(edges, key=cv2.contourArea), TOLERANCE, closed=True)
    return [(x, y) for x, y in corners[:, 0].tolist()]


def lesion_mask(scan: Scan) -> np.ndarray:
    """The scan's one lesion. A box stands for its ellipse."""
    if scan.mask is not None:
        return scan.mask
    mask = np.zeros(scan.pixels.shape[:2], bool)
    if scan.box:
        centres = ((np.arange(side) + 0.5) / side for side in scan.box[2:])
        mask[scan.box.slices] = in_ellipse(*centres)
    return mask


def in_ellipse(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Which points of a grid lie in a box's ellipse. They are given in shares of the box."""
    return np.hypot(across - 0.5, down[:, None] - 0.5) <= 0.5


def longest_mm(scan: Scan, outline: Outline | None) -> float | None:
    """The lesion's longest diameter, or with no outline its box's longer side."""
    if scan.spacing is None or scan.box is None:
        return None
    scale = np.array(scan.spacing[::-1])
    if outline is None:
        return round(float((scale * scan.box[2:]).max()), 1)
    hull = cv2.convexHull(np.array(outline, np.int32))[:, 0] * scale
    between_centres = np.linalg.norm(hull[:, None] - hull, axis=2).max()
    return round(float(between_centres + scale.mean()), 1)
