"""Simulated changes of scanner."""

import cv2
import numpy as np


def as_another_scanner(pixels, random):
    """Another field of view, resolution, gain, gamma, sharpness, speckle and side. In 8-bit grey."""
    grey = (pixels.mean(axis=2) if pixels.ndim == 3 else pixels).astype(np.float32)
    grey /= max(grey.max(), 1)
    (height, width), border = grey.shape, max(grey.shape) // 5
    top, bottom, left, right = (random.uniform(-0.15, 0.15, 4) * np.repeat(grey.shape, 2)).astype(
        int
    )
    grey = np.pad(grey, border)[
        border + top : border + height - bottom, border + left : border + width - right
    ]
    zoom = 2 ** random.uniform(-1, 0)
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    grey = ((grey - random.uniform(0, 0.15)) * 2 ** random.uniform(-0.3, 0.5)).clip(0, 1)
    grey **= 2 ** random.uniform(-0.8, 0.8)
    if random.random() < 0.3:  # the local contrast of digital processing
        equalise = cv2.createCLAHE(random.uniform(1, 3), (int(random.integers(2, 9)),) * 2)
        grey = equalise.apply((255 * grey).astype(np.uint8)).astype(np.float32) / 255 * (grey > 0)
    smooth = cv2.GaussianBlur(grey, (0, 0), max(grey.shape) / 150)
    grey = smooth + (grey - smooth) * 2 ** random.uniform(-1, 1)
    grey *= 1 + random.uniform(0, 0.1) * random.standard_normal(grey.shape, np.float32)
    return (255 * grey.clip(0, 1)).astype(np.uint8)[:, :: random.choice([1, -1])]
