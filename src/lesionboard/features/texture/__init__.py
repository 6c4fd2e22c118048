"""Texture features of grey patches. Each family maps (patches, height, width) to named columns."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import cv2
import numpy as np

from lesionboard.features.texture import cooccurrence, lbp, statistics

Family = Literal[
    "first_order", "glcm", "glcm3", "glcm_directional", "autocorrelation", "edges", "laws",
    "hurst", "wavelet", "lbp",
]  # fmt: skip
FAMILIES: dict[Family, Callable[[np.ndarray], dict[str, np.ndarray]]] = {
    "first_order": statistics.first_order,
    "glcm": lambda patches: cooccurrence.second_order(patches, "GLCM"),
    "glcm3": lambda patches: cooccurrence.third_order(patches, "GLCM"),
    "glcm_directional": cooccurrence.directional,
    "autocorrelation": statistics.autocorrelation,
    "edges": statistics.edges,
    "laws": statistics.laws,
    "hurst": statistics.hurst,
    "wavelet": statistics.wavelet_entropy,
    "lbp": lbp.histograms,
}
PIXELS_AT_ONCE = 2**15  # stays in the processor's cache


def grey_patches(pictures: np.ndarray, median_filter: bool) -> np.ndarray:
    grey = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
    return np.stack([cv2.medianBlur(patch, 3) for patch in grey] if median_filter else grey)


def _named(patches: np.ndarray, families: Sequence[Family]) -> dict[str, np.ndarray]:
    return {name: column for f in families for name, column in FAMILIES[f](patches).items()}


def texture_features(patches: np.ndarray, families: Sequence[Family]) -> np.ndarray:
    """(patches, height, width) of uint8 to (patches, features)."""
    step = max(1, PIXELS_AT_ONCE // patches[0].size)
    chunks = (patches[start : start + step] for start in range(0, len(patches), step))
    return np.vstack([np.array(list(_named(chunk, families).values())).T for chunk in chunks])


@cache
def texture_names(families: tuple[Family, ...]) -> list[str]:
    return list(_named(np.zeros((1, 16, 16), np.uint8), families))
