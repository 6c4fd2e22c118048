"""Haralick features of co-occurrence, from the pixel tuples themselves.

No matrix is built: most features are means over tuples, and the rest come from sorted runs.
So a third-order matrix of 500 levels costs no more than its tuples.
"""

import math

import numpy as np

Columns = dict[str, np.ndarray]
Offset = tuple[int, int]
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))


def _shifted(patches: np.ndarray, offsets: list[Offset]) -> list[np.ndarray]:
    """For each offset, its pixel of every tuple that fits in the patch: (patches, tuples)."""
    _, height, width = patches.shape
    rows, columns = zip(*offsets, strict=True)
    top, bottom, left, right = -min(rows), height - max(rows), -min(columns), width - max(columns)
    return [
        patches[:, top + row : bottom + row, left + column : right + column].reshape(
            len(patches), -1
        )
        for row, column in offsets
    ]


def _energy_and_entropy(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squared shares, and the entropy in nats, of the codes in each row."""
    codes = np.sort(codes, axis=1)
    count, length = codes.shape
    starts = np.ones(codes.shape, bool)
    np.not_equal(codes[:, 1:], codes[:, :-1], out=starts[:, 1:])
    where = np.flatnonzero(starts)
    shares = np.diff(where, append=codes.size) / length
    first = np.searchsorted(where, np.arange(count) * length)
    return np.add.reduceat(shares**2, first), -np.add.reduceat(shares * np.log(shares), first)


def _mean_product(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", one, other) / one.shape[1]


def pair_features(patches: np.ndarray, offset: Offset) -> Columns:
    """As scikit-image's `graycoprops` on a symmetric, normalised matrix."""
    one, other = _shifted(patches.astype(np.int32), [(0, 0), offset])
    second_moment, entropy = _energy_and_entropy(np.hstack([one << 10 | other, other << 10 | one]))
    gap = np.abs(one - other).astype(np.float64)
    middle = (one + other) / 2
    middle -= middle.mean(axis=1, keepdims=True)
    contrast = _mean_product(gap, gap)
    variance = _mean_product(middle, middle) + contrast / 4
    return {
        "contrast": contrast,
        "dissimilarity": gap.mean(axis=1),
        "homogeneity": (1 / (1 + gap**2)).mean(axis=1),
        "energy": np.sqrt(second_moment),
        "correlation": 1 - contrast / (2 * np.maximum(variance, 1e-15)),
        "variance": variance,
        "entropy": entropy,
    }


def triple_features(patches: np.ndarray, offsets: list[Offset]) -> Columns:
    a, b, c = _shifted(patches.astype(np.int32), [(0, 0), *offsets])
    second_moment, entropy = _energy_and_entropy(a << 20 | b << 10 | c)
    spread = (a - b) ** 2 + (a - c) ** 2 + (b - c) ** 2
    x, y, z = (values - values.mean(axis=1, keepdims=True) for values in (a, b, c))
    variance = (_mean_product(x, x) + _mean_product(y, y) + _mean_product(z, z)) / 3
    return {
        "contrast": spread.mean(axis=1),
        "homogeneity": (1 / (1 + spread)).mean(axis=1),
        "energy": np.sqrt(second_moment),
        "correlation": _mean_product(x * y, z) / np.maximum(variance, 1e-9) ** 1.5,
        "variance": variance,
        "entropy": entropy,
    }


def _averaged(prefix: str, each: list[Columns]) -> Columns:
    return {f"{prefix} {name}": sum(c[name] for c in each) / len(each) for name in each[0]}  # type: ignore[misc]


def second_order(patches: np.ndarray, prefix: str) -> Columns:
    """Neighbouring pixels, averaged over four directions."""
    return _averaged(prefix, [pair_features(patches, offset) for offset in DIRECTIONS])


def third_order(patches: np.ndarray, prefix: str) -> Columns:
    """A pixel with two others, two steps away: in a line, or at a right angle."""
    lines = [[(2 * r, 2 * c), (-2 * r, -2 * c)] for r, c in DIRECTIONS[::2]]
    corners = [[(2 * r, 2 * c), (2 * c, -2 * r)] for r, c in DIRECTIONS[1::2]]
    return _averaged(
        f"third-order {prefix}", [triple_features(patches, o) for o in lines + corners]
    )


def directional(patches: np.ndarray) -> Columns:
    """The MRI paper's baseline: five features at three angles and three distances."""
    columns = {}
    for degrees in (45, 90, 135):
        for distance in (1, 2, 3):
            angle = math.radians(degrees)
            offset = round(math.sin(angle) * distance), round(math.cos(angle) * distance)
            features = pair_features(patches, offset)
            for name in ("contrast", "dissimilarity", "homogeneity", "energy", "correlation"):
                columns[f"GLCM {name} at {degrees} degrees, distance {distance}"] = features[name]
    return columns
