"""The ways in which a copy may lie on its original.

A pose is a 2 x 3 affine map from one picture to the other. Each spans -0.5 to 0.5 on both axes.
"""

from functools import lru_cache
from itertools import product

import numpy as np

UNMOVED = np.eye(2, 3, dtype=np.float32)[None]

TILTS = (-14, -9, -4.5, 4.5, 9, 14)  # degrees
# Along one axis: (share that is kept, where its middle lies).
CUTS = ((1, 0), (0.9, 0), (0.81, 0), (0.9, -0.05), (0.9, 0.05), (0.94, -0.025), (0.94, 0.025))
CUTS_WITH_TILT = ((0.91, -0.03), (0.91, 0.03))

# The mirrors and quarter turns of a square: (swap the axes, sign of x, sign of y).
SYMMETRIES = tuple(product((False, True), (1, -1), (1, -1)))
SYMMETRY_MAPS = np.array(
    [
        [[0, y, 0], [x, 0, 0], [0, 0, 1]] if swap else [[x, 0, 0], [0, y, 0], [0, 0, 1]]
        for swap, x, y in SYMMETRIES
    ],
    np.float32,
)


def symmetric_spectra(spectra: np.ndarray) -> np.ndarray:
    """Square blocks of cosine coefficients, as (pictures, symmetries, rows, columns)."""
    frequency = np.arange(spectra.shape[-1])
    versions = []
    for swap, x, y in SYMMETRIES:
        mirrored = spectra * np.outer(y**frequency, x**frequency).astype(spectra.dtype)
        versions.append(mirrored.swapaxes(1, 2) if swap else mirrored)
    return np.stack(versions, axis=1)


def starting_poses(aspect: float) -> np.ndarray:
    """A grid of tilts and crops, dense enough for refinement to reach any pose in between."""
    return _starting_poses(float(np.exp(np.round(np.log(aspect), 1))))  # rounded, for the cache


@lru_cache(maxsize=64)
def _starting_poses(aspect: float) -> np.ndarray:
    edits = [_crop(across, down) for across, down in product(CUTS, CUTS)]
    for degrees in TILTS:
        tilt = _tilt(degrees, aspect)
        expanded = tilt @ np.diag([*np.abs(np.linalg.inv(tilt)[:2, :2]).sum(axis=1), 1])
        edits += [tilt, expanded, *(tilt @ _crop(cut, cut) for cut in CUTS[1:3])]
        edits += [tilt @ _crop(*cuts) for cuts in product(CUTS_WITH_TILT, repeat=2)]
    # Either picture may be the copy. The first edit is the identity.
    return np.concatenate([edits, np.linalg.inv(edits[1:])])[:, :2].astype(np.float32)


def _crop(across: tuple[float, float], down: tuple[float, float]) -> np.ndarray:
    return np.array([[across[0], 0, across[1]], [0, down[0], down[1]], [0, 0, 1]])


def _tilt(degrees: float, aspect: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin / aspect, 0], [sin * aspect, cos, 0], [0, 0, 1]])
