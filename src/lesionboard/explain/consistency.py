"""The MRI paper's score of how well an attention map follows the lesion."""

import cv2
import numpy as np

MARGIN = 5  # pixels round the lesion


def consistency(heat: np.ndarray, mask: np.ndarray) -> float:
    """The share of pixels in, on and round the lesion whose heat lies in their zone's range."""
    lesion = mask.astype(np.uint8)
    inside = cv2.erode(lesion, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    near = cv2.distanceTransform(1 - lesion, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= MARGIN
    zones = ((inside, 0.5, 1.0), (mask & ~inside, 0.2, 0.5), (near & ~mask, 0.0, 0.2))
    fitting = sum(
        int(((heat[zone] >= low) & (heat[zone] <= high)).sum()) for zone, low, high in zones
    )
    return fitting / int(near.sum())
