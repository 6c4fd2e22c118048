"""Whether an image is of the wrong kind, or from an unfamiliar scanner, by its whole look."""

from typing import NamedTuple

import cv2
import numpy as np

from lesionboard.data.case import Scan
from lesionboard.inference.steps.step import Step

SIZE = 128
# The ratios of horizontal to vertical detail. They identify ultrasound, but the other features
# would swamp them.
GRAIN = np.arange(17, 26, 2)
LEAST_CHANCE = 0.4  # of being the training images' kind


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


class Strangeness(NamedTuple):
    out_of_distribution: bool
    unfamiliar_scanner: bool


def strangeness(novelty: Step, kinds: Step | None, far: float, look: np.ndarray) -> Strangeness:
    """`far` is a multiple of the familiar images' limit, past which no scanner explains an image."""
    distance = max(np.linalg.norm(child(look[None])) for child in novelty.children)
    wrong = distance > far or (kinds is not None and kinds(look[None])[0, 0] < LEAST_CHANCE)
    return Strangeness(bool(wrong), bool(distance > 1 and not wrong))
