"""Local binary patterns, with the codes that scikit-image gives."""

import numpy as np

CIRCLES = ((1, 8), (2, 16), (3, 24))  # radius, neighbours
BINS = 100


def codes(patches: np.ndarray, radius: int, neighbours: int) -> np.ndarray:
    count, height, width = patches.shape
    pad = radius + 1
    padded = np.pad(patches, ((0, 0), (pad, pad), (pad, pad))).astype(np.float64)
    centre = patches.astype(np.float64)
    angles = 2 * np.pi * np.arange(neighbours) / neighbours
    downs, acrosses = np.round(-radius * np.sin(angles), 5), np.round(radius * np.cos(angles), 5)
    result = np.zeros((count, height, width), np.int32)
    # Neighbours above and below each other share the interpolation along rows.
    for across in np.unique(acrosses):
        along = _interpolate(padded, across, pad, axis=2)
        for bit in np.flatnonzero(acrosses == across):
            brighter = _interpolate(along, downs[bit], pad, axis=1) >= centre
            result += brighter * np.int32(1 << bit)
    return result


def _interpolate(padded: np.ndarray, offset: float, pad: int, axis: int) -> np.ndarray:
    length = padded.shape[axis] - 2 * pad
    start = pad + int(np.floor(offset))
    low, high = (
        padded[(slice(None),) * axis + (slice(s, s + length),)] for s in (start, start + 1)
    )
    if offset == np.floor(offset):
        return low
    # Round the fraction as at each pixel's own position, since in flat areas ties decide the bits.
    position = np.arange(length) + offset
    fraction = (position - np.floor(position)).reshape((-1, 1) if axis == 1 else -1)
    blended = low * (1 - fraction)
    blended += high * fraction
    return blended


def histograms(patches: np.ndarray) -> dict[str, np.ndarray]:
    """Each circle's codes, in 100 bins of equal width."""
    columns: dict[str, np.ndarray] = {}
    first_bin = np.arange(len(patches))[:, None, None] * BINS
    for radius, neighbours in CIRCLES:
        bins = (codes(patches, radius, neighbours) * BINS >> neighbours) + first_bin
        counts = np.bincount(bins.ravel(), minlength=len(patches) * BINS).reshape(-1, BINS)
        names = (f"LBP({radius}, {neighbours}) bin {index}" for index in range(BINS))
        columns.update(zip(names, counts.T / patches[0].size, strict=True))
    return columns
