"""The outlines that the finder drew, as mask files."""

from pathlib import Path

import numpy as np
from PIL import Image

from lesionboard.data.case import Scan
from lesionboard.data.regions.marks import filled
from lesionboard.files import atomic
from lesionboard.inference.answers import Prediction


def write_found_mask(path: Path, scan: Scan, prediction: Prediction) -> bool:
    """Write a PNG of the frame that was answered for. False if the finder drew nothing."""
    drawn = [
        f for f in prediction.findings if f.confidence is not None and f.frame == prediction.frame
    ]
    if not drawn:
        return False
    mask = filled([f.outline for f in drawn if f.outline], scan.stored_shape or scan.pixels.shape)
    with atomic(path) as scratch:
        Image.fromarray(mask * np.uint8(255)).save(scratch, "PNG", compress_level=1)
    return True
