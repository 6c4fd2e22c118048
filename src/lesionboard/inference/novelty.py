"""The out-of-distribution flag: how far a whole image's look lies from the training images'."""

import cv2
import numpy as np

from lesionboard.data.case import Scan
from lesionboard.inference.steps.step import Step

SIZE = 128
# The ratios of horizontal to vertical detail. They identify ultrasound, but the other features
# would swamp them.
GRAIN = np.arange(17, 26, 2)


def appearance(scan: Scan) -> np.ndarray:
    """Grey levels, layout, and detail across and down at five scales."""
    stride = max(1, min(scan.pixels.shape[:2]) // (2 * SIZE))
    unit = cv2.resize(
        scan.to_unit(scan.pixels[::stride, ::stride]), (SIZE, SIZE), interpolation=cv2.INTER_AREA
    )
    grey = unit.mean(axis=2) if unit.ndim == 3 else unit
    levels = (
        np.bincount((8 * np.sqrt(grey.clip(0, 0.999))).astype(int).ravel(), minlength=8) / grey.size
    )
    layout = cv2.resize(grey, (4, 4), interpolation=cv2.INTER_AREA) / (grey.mean() + 0.01)
    detail = []
    for _ in range(5):
        across, down = (np.log(np.abs(np.diff(grey, axis=axis)).mean() + 1e-4) for axis in (1, 0))
        detail += [across + down, across - down]
        grey = cv2.pyrDown(grey)
    return np.concatenate([np.sqrt(levels), layout.mean(axis=0), layout.mean(axis=1), detail])


def is_novel(novelty: Step, scan: Scan) -> bool:
    blank = scan.limits[0] == scan.limits[1]
    look = appearance(scan)[None]
    return blank or any(np.linalg.norm(distance(look)) > 1 for distance in novelty.children)
