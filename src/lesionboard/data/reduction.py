"""A large scan at a coarser scale, for views that would throw its detail away."""

import cv2
import numpy as np

from lesionboard.data.case import Box, Scan


def reduced(scan: Scan, factor: int) -> Scan:
    """Each block of `factor` pixels a side becomes its mean. The lesion never vanishes."""
    height, width = (side // factor for side in scan.pixels.shape[:2])
    whole_blocks = scan.pixels[: height * factor, : width * factor]
    pixels = cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA)
    box = mask = None
    if scan.box:
        x, y = min(scan.box.x // factor, width - 1), min(scan.box.y // factor, height - 1)
        right, bottom = (-(-(at + side) // factor) for at, side in (scan.box[::2], scan.box[1::2]))
        box = Box(x, y, min(right, width) - x, min(bottom, height) - y)
    if box and scan.mask is not None:
        blocks = scan.mask[Box(*(factor * value for value in box)).slices] * np.uint8(255)
        cover = cv2.resize(blocks, box[2:], interpolation=cv2.INTER_AREA)
        mask = np.zeros((height, width), bool)
        mask[box.slices] = cover >= min(128, cover.max())
    return Scan(pixels, mask, box, aspect=scan.aspect)
