"""What is kept of each picture to find its copies. It stays in the study: bundles hold hashes."""

import base64
from typing import NamedTuple

import cv2
import numpy as np

THUMBNAIL = 48
SPECTRUM_SIDE = 32
FREQUENCIES = 16
RECORD = np.dtype(
    [
        ("aspect", "<f4"),
        ("spectrum", "<f2", FREQUENCIES**2 - 1),
        ("thumbnail", "u1", (THUMBNAIL, THUMBNAIL)),
    ]
)


class Sketch(NamedTuple):
    """A signature, decoded."""

    aspect: float  # the picture's width over its height
    spectrum: np.ndarray  # its lowest cosine coefficients, at unit length
    thumbnail: np.ndarray  # squeezed to a square, from 0 to 255


def signature(pixels: np.ndarray) -> str:
    """A `Sketch` of the picture, as text."""
    aspect = pixels.shape[1] / pixels.shape[0]
    # Halving is several times faster than one fractional step.
    while min(pixels.shape[:2]) >= 6 * SPECTRUM_SIDE:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    pixels = pixels.astype(np.float32)
    record = np.array((aspect, _spectrum(pixels), _thumbnail(pixels)), RECORD)
    return base64.b64encode(record.tobytes()).decode()


def sketch_of(signature: str) -> Sketch:
    (record,) = np.frombuffer(base64.b64decode(signature), RECORD)
    spectrum, thumbnail = (record[name].astype(np.float32) for name in ("spectrum", "thumbnail"))
    return Sketch(float(record["aspect"]), spectrum, thumbnail)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def _spectrum(pixels: np.ndarray) -> np.ndarray:
    """Released bundles hold the signs of exactly these numbers."""
    grey = _grey(cv2.resize(pixels, (SPECTRUM_SIDE,) * 2, interpolation=cv2.INTER_AREA))
    spectrum = cv2.dct(grey - grey.mean())[:FREQUENCIES, :FREQUENCIES].ravel()[1:]
    length = np.linalg.norm(spectrum)
    return spectrum / length if length > 1e-3 * np.ptp(grey) > 0 else 0 * spectrum


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    grey = _grey(pixels)
    # Averaging over areas lets speckle alias, and differently in each copy: blur it away first.
    double = 2 * THUMBNAIL
    method = cv2.INTER_AREA if min(grey.shape) >= double else cv2.INTER_CUBIC
    if method == cv2.INTER_CUBIC and max(grey.shape) > double:
        shrunk = min(grey.shape[1], double), min(grey.shape[0], double)
        grey = cv2.resize(grey, shrunk, interpolation=cv2.INTER_AREA)
    grey = cv2.GaussianBlur(cv2.resize(grey, (double, double), interpolation=method), (0, 0), 0.8)
    small = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    spread = np.ptp(small)
    if spread <= 1e-5 * np.abs(small).max():  # only rounding errors
        return np.zeros_like(small)
    return np.rint(255 * ((small - small.min()) / spread))
