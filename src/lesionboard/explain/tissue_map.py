"""A tumour probability map, from a model that classifies patches."""

from dataclasses import replace

import numpy as np

from lesionboard.data.case import Box, Scan
from lesionboard.data.tissue import TUMOUR
from lesionboard.data.views import sliding_windows
from lesionboard.inference.model import Model
from lesionboard.runtime import in_threads

MAX_WINDOWS = 4000


def tumour_map(model: Model, scan: Scan, window: int) -> np.ndarray:
    """For each pixel, the mean probability of tumour of the half-overlapping windows over it."""
    height, width = scan.pixels.shape[:2]
    bare = replace(scan, mask=None)
    boxes = sliding_windows(
        bare, Box(0, 0, width, height), Box(0, 0, window, window), "lesion", MAX_WINDOWS
    )
    boxes = [box for box in boxes if (scan.pixels[box.slices] > scan.limits[0]).mean() > 0.5]

    def probability(box: Box) -> float:
        return model.classify(model.inputs(replace(bare, box=box))).probabilities[TUMOUR]

    total, count = np.zeros((2, height, width), np.float32)
    for box, share in zip(boxes, in_threads(probability, boxes), strict=True):
        total[box.slices] += share
        count[box.slices] += 1
    return total / np.maximum(count, 1)
