"""Texture from grey levels, edges, filters and scale."""

from itertools import combinations_with_replacement

import cv2
import numpy as np

Columns = dict[str, np.ndarray]
PLANE = (1, 2)
EDGE_THRESHOLD = 8  # grey levels a pixel
LAWS = {
    "level": (1, 4, 6, 4, 1),
    "edge": (-1, -2, 0, 2, 1),
    "spot": (-1, 0, 2, 0, -1),
    "wave": (-1, 2, 0, -2, 1),
    "ripple": (1, -4, 6, -4, 1),
}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1e-9)


def _centred(patches: np.ndarray) -> np.ndarray:
    return (patches - patches.mean(axis=PLANE, keepdims=True)).astype(np.float32)


def _filtered(
    patches: np.ndarray, across: tuple[float, ...], down: tuple[float, ...]
) -> np.ndarray:
    """All patches in one call, keeping only the pixels whose kernel lay inside their own patch."""
    tall = patches.reshape(-1, patches.shape[2])
    response = cv2.sepFilter2D(tall, cv2.CV_32F, np.array(across, "f4"), np.array(down, "f4"))
    rim = len(across) // 2
    return response.reshape(patches.shape)[:, rim:-rim, rim:-rim]


def first_order(patches: np.ndarray) -> Columns:
    centred = _centred(patches)
    squared = centred * centred
    variance = squared.mean(axis=PLANE)
    return {
        "grey mean": patches.mean(axis=PLANE),
        "grey minimum": patches.min(axis=PLANE),
        "grey maximum": patches.max(axis=PLANE),
        "grey deviation": np.sqrt(variance),
        "grey skewness": _ratio((squared * centred).mean(axis=PLANE), variance**1.5),
        "grey kurtosis": _ratio((squared * squared).mean(axis=PLANE), variance**2),
    }


def autocorrelation(patches: np.ndarray) -> Columns:
    x = _centred(patches)
    variance = (x * x).mean(axis=PLANE)
    return {
        f"autocorrelation at {lag}": _ratio(
            (x[:, lag:] * x[:, :-lag]).mean(axis=PLANE)
            + (x[..., lag:] * x[..., :-lag]).mean(axis=PLANE),
            2 * variance,
        )
        for lag in (1, 2, 4)
    }


def edges(patches: np.ndarray) -> Columns:
    slope, smooth = (-0.5, 0, 0.5), (0.25, 0.5, 0.25)
    gradient = _filtered(patches, slope, smooth) + 1j * _filtered(patches, smooth, slope)
    strength = np.abs(gradient)
    is_edge = strength > EDGE_THRESHOLD
    count = is_edge.sum(axis=PLANE)
    # Doubled angles, since an edge and its reverse have one orientation.
    heading = (is_edge * _ratio(gradient, strength) ** 2).sum(axis=PLANE)
    return {
        "edge frequency": is_edge.mean(axis=PLANE),
        "edge contrast": _ratio((strength * is_edge).sum(axis=PLANE), count),
        "edge orientation variability": _ratio(count - np.abs(heading), count),
    }


def laws(patches: np.ndarray) -> Columns:
    centred = _centred(patches)

    def energy(across: str, down: str) -> np.ndarray:
        return np.abs(_filtered(centred, LAWS[across], LAWS[down])).mean(axis=PLANE)

    return {
        f"Laws {a}-{b} energy": energy(a, b) if a == b else (energy(a, b) + energy(b, a)) / 2
        for a, b in combinations_with_replacement(LAWS, 2)
    }


def hurst(patches: np.ndarray) -> Columns:
    """The slope of mean absolute difference against distance, both on a log scale."""
    x = patches.astype(np.float32)
    lags = np.array([1, 2, 3, 4])
    differences = [
        np.abs(x[:, lag:] - x[:, :-lag]).mean(axis=PLANE)
        + np.abs(x[..., lag:] - x[..., :-lag]).mean(axis=PLANE)
        for lag in lags
    ]
    distance = np.log(lags) - np.log(lags).mean()
    return {"Hurst index": distance @ np.log(np.array(differences) + 1e-3) / (distance @ distance)}


def wavelet_entropy(patches: np.ndarray) -> Columns:
    """Shannon entropy, in bits, of how each Haar band's energy is spread over the patch."""
    import pywt

    columns = {}
    smooth = patches.astype(np.float32)
    for level in (1, 2):
        smooth, details = pywt.dwt2(smooth, "haar")
        names = ("approximation", "horizontal", "vertical", "diagonal")
        for name, band in zip(names, (smooth, *details), strict=True):
            shares = _ratio(band**2, (band**2).sum(axis=PLANE, keepdims=True))
            entropy = -(shares * np.log2(np.maximum(shares, 1e-30))).sum(axis=PLANE)
            columns[f"wavelet entropy, level {level} {name}"] = entropy
    return columns
