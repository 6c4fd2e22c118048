"""Finding and erasing the crosses that a sonographer puts on a lesion to measure it.

Only a thin, bright + or x counts, as some letters do too. A bright dot or line may be a
calcification or a wall, and stays.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from lesionboard.data.case import Scan

THICKEST = 5  # pixels; a stroke is thinner than this
ARMS = (range(2, 5), range(4, 8), range(7, 12))  # the pixels from a cross's centre that are read
CONTRAST = 50  # of 255: how much brighter every arm is than every gap between the arms
LONGEST_SIDE = 2000
MARGIN = 2 * ARMS[-1].stop
STRAIGHT = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
DIAGONAL = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) / np.sqrt(2)


def is_screen(scan: Scan) -> bool:
    """Whether it is small enough to be a scanner's screen, on which calipers are drawn."""
    return max(scan.pixels.shape[:2]) <= LONGEST_SIDE


def has_calipers(scan: Scan) -> bool:
    return is_screen(scan) and any(_crosses(_strokes(scan.to_unit(scan.pixels))))


def without_calipers(unit: np.ndarray) -> np.ndarray:
    """A picture from 0 to 1, with each cross filled in from the pixels beside it."""
    strokes, near = _strokes(unit), np.zeros(unit.shape[:2], np.uint8)
    for centre, shape, arm in _crosses(strokes):
        cv2.drawMarker(near, centre, (1,), shape, 4 * arm, THICKEST)
    if not near.any():
        return unit
    marks = cv2.dilate(near & (strokes > CONTRAST / 2), np.ones((3, 3), np.uint8))
    filled = cv2.inpaint(cv2.convertScaleAbs(unit, alpha=255), marks, 2, cv2.INPAINT_TELEA)
    unit = unit.copy()
    unit[marks > 0] = filled[marks > 0] / np.float32(255)
    return unit


def _strokes(unit: np.ndarray) -> np.ndarray:
    """How much brighter each pixel is than what lies round it."""
    grey = cv2.convertScaleAbs(unit, alpha=255)
    if grey.ndim == 3:
        grey = cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((THICKEST, THICKEST), np.uint8))


def _crosses(strokes: np.ndarray) -> Iterator[tuple[tuple[int, int], int, int]]:
    """The (x, y) of each, its shape as OpenCV names it, and the length of arm that was read."""
    padded = np.pad(strokes, MARGIN)
    width, flat = padded.shape[1], padded.ravel()
    bright = np.flatnonzero(flat > CONTRAST)
    for arm in ARMS if len(bright) else ():
        plus, times = (
            np.rint(np.multiply.outer(each, arm)).astype(int).swapaxes(1, 2) @ (width, 1)
            for each in (STRAIGHT, DIAGONAL)
        )
        shapes = {cv2.MARKER_CROSS: (plus, times), cv2.MARKER_TILTED_CROSS: (times, plus)}
        for shape, (arms, gaps) in shapes.items():
            # The centre itself may be left open, so candidates come from an arm.
            centres = bright - arms[0, 1]
            for offset in arms[1:, 1]:
                centres = centres[flat[centres + offset] > CONTRAST / 2]
            along, between = (flat[centres[:, None, None] + rays].mean(2) for rays in (arms, gaps))
            for centre in centres[along.min(1) - between.max(1) > CONTRAST].tolist():
                yield (centre % width - MARGIN, centre // width - MARGIN), shape, arm.stop
