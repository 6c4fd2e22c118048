"""Exact and near duplicates, by a perceptual hash that survives resizing and recompression."""

import base64
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from lesionboard.data.case import Case

THUMBNAIL = 32
FREQUENCIES = 16
BLOCK = 512

# (share of hash bits that agree, correlation), loosest first. The liver paper's 80% alone
# would pair a hundred slices of different patients in the brain MRI set.
LEVELS = ((0.78, 0.985), (0.92, 0.99), (0.98, 0.9995))
LARGEST_LOOSE_GROUP = 10


def signature(pixels: np.ndarray) -> str:
    """The picture's lowest cosine coefficients, at unit length. Their signs are its hash."""
    # Halving is several times faster than one fractional step.
    while min(pixels.shape[:2]) >= 6 * THUMBNAIL:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small = cv2.resize(pixels.astype(np.float32), (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if small.ndim == 3 else small
    spectrum = cv2.dct(grey - grey.mean())[:FREQUENCIES, :FREQUENCIES].ravel()[1:]
    length = np.linalg.norm(spectrum)
    unit = spectrum / length if length > 1e-3 * np.ptp(grey) > 0 else 0 * spectrum
    return base64.b64encode(unit.astype("<f2").tobytes()).decode()


def spectra(cases: Sequence[Case]) -> np.ndarray:
    packed = b"".join(base64.b64decode(case.signature) for case in cases)
    return np.frombuffer(packed, "<f2").reshape(-1, FREQUENCIES**2 - 1).astype(np.float32)


def signs_of(vectors: np.ndarray) -> np.ndarray:
    """As 1 and -1, so that a product counts the bits that agree, less those that do not."""
    return np.where(vectors > 0, np.float32(1), np.float32(-1))


def components(count: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each of `count` items, the lowest index that it is linked to, however indirectly."""
    parent = list(range(count))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for one, other in links:
        low, high = sorted((root(one), root(other)))
        parent[high] = low
    return np.array([root(item) for item in range(count)], int)


def sharing(keys: Iterable[object]) -> Iterator[tuple[int, int]]:
    """Links between the items that have the same key."""
    first: dict[object, int] = {}
    return ((first.setdefault(key, index), index) for index, key in enumerate(keys))


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The indices that carry each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def picture_groups(cases: Sequence[Case]) -> np.ndarray:
    """A number for each case, shared by the cases that show the same or nearly the same picture."""
    same = components(len(cases), sharing(c.path if c.blank else c.digest for c in cases))
    distinct = np.unique(same)
    groups = np.arange(len(cases))
    groups[distinct] = distinct[_cluster(spectra([cases[index] for index in distinct]), 0)]
    return groups[same]


def _cluster(vectors: np.ndarray, level: int) -> np.ndarray:
    groups = components(len(vectors), _links(vectors, *LEVELS[level]))
    # A long chain of look-alikes is no set of copies: regroup it under a stricter rule.
    for group in members_of(groups) if level + 1 < len(LEVELS) else []:
        if len(group) > LARGEST_LOOSE_GROUP:
            groups[group] = group[_cluster(vectors[group], level + 1)]
    return groups


def _links(vectors: np.ndarray, agreement: float, correlation: float) -> Iterator[tuple[int, int]]:
    signs = signs_of(vectors)
    for start in range(0, len(vectors), BLOCK):
        block = slice(start, start + BLOCK)
        close = vectors[block] @ vectors[start:].T >= correlation
        close &= signs[block] @ signs[start:].T >= (2 * agreement - 1) * signs.shape[1]
        for row, column in np.argwhere(np.triu(close, 1)).tolist():
            yield start + row, start + column
