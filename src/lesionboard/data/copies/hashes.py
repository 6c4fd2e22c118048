"""A picture's hash: the signs of cosine coefficients of its outline, its layout and its detail.

The outline is that of the whole picture. Layout and detail are two ranges of scales in its middle.
Bundles hold these bits, so a change to any constant here needs a new key in `bundle.seen`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lesionboard.data.copies.poses import UNMOVED
from lesionboard.data.copies.signatures import THUMBNAIL, Sketch

# The radius of the central disc, which tilts and crops leave intact.
RADIUS = 0.4
TAPER = 0.25  # the share of the radius over which the disc fades out


@dataclass(frozen=True)
class Band:
    """One range of scales, as it shows in the disc. Lengths are in thumbnail pixels."""

    finest: float
    coarsest: float
    neighbourhood: float  # over which contrast is evened out
    faintest: float  # grey levels below which contrast is not raised
    samples: int  # across the disc
    frequencies: tuple[tuple[int, int], ...]  # (row, column) of each coefficient

    def filtered(self, thumbnail: np.ndarray) -> np.ndarray:
        """Filter and equalise contrast, so that a skull or a scanner's frame does not outweigh tissue."""
        band = blurred(thumbnail, self.finest) - blurred(thumbnail, self.coarsest)
        return band / np.sqrt(blurred(band * band, self.neighbourhood) + self.faintest**2)

    @cached_property
    def points(self) -> np.ndarray:
        """Where the disc is sampled, as rows of x, y and 1."""
        steps = RADIUS * ((2 * np.arange(self.samples) + 1) / self.samples - 1)
        x, y = np.meshgrid(steps, steps)
        return np.stack([x, y, np.ones_like(x)])[:, np.hypot(x, y) < RADIUS].astype(np.float32)

    @cached_property
    def window(self) -> np.ndarray:
        inside = (1 - np.hypot(*self.points[:2]) / RADIUS) / TAPER
        return np.sin(np.pi / 2 * np.minimum(inside, 1))

    @cached_property
    def cosines(self) -> np.ndarray:
        """The cosine basis, as (points, coefficients)."""
        x, y = np.pi * (self.points[:2, :, None] / (2 * RADIUS) + 0.5)
        rows, columns = np.array(self.frequencies, np.float32).T
        return np.cos(rows * y) * np.cos(columns * x)

    def sample(self, filtered: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """The disc under each pose, as (poses, points)."""
        to_pixels = THUMBNAIL * poses + np.array([0, 0, (THUMBNAIL - 1) / 2], np.float32)
        x, y = to_pixels[:, 0] @ self.points, to_pixels[:, 1] @ self.points
        return cv2.remap(filtered, x, y, cv2.INTER_LINEAR) * self.window

    def bits(self, thumbnail: np.ndarray) -> np.ndarray:
        (disc,) = self.sample(self.filtered(thumbnail), UNMOVED)
        # Not a matrix product, whose rounding may depend on the number of threads.
        return np.einsum("p,pc->c", disc, self.cosines) > 0


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image


def _by_frequency(side: int) -> list[tuple[int, int]]:
    return sorted(np.ndindex(side, side), key=lambda at: at[0] ** 2 + at[1] ** 2)


LAYOUT_SIDE = 8
# Coarse enough to be found from a rough pose.
LAYOUT = Band(
    finest=1.3,
    coarsest=3,
    neighbourhood=4,
    faintest=1,
    samples=16,
    frequencies=tuple(np.ndindex(LAYOUT_SIDE, LAYOUT_SIDE)),
)
# Fine enough to tell one patient's tissue from another's.
DETAIL = Band(
    finest=0,
    coarsest=1,
    neighbourhood=1,
    faintest=0.5,
    samples=32,
    frequencies=tuple(_by_frequency(32)[16 : 16 + 512]),
)

# The bytes of a hash.
OUTLINE_BYTES, LAYOUT_BYTES, DETAIL_BYTES = slice(0, 32), slice(32, 40), slice(40, 104)


def hashes_of(sketches: Iterable[Sketch]) -> np.ndarray:
    """One row of hash bytes for each picture."""
    rows = []
    for sketch in sketches:
        parts = sketch.spectrum > 0, LAYOUT.bits(sketch.thumbnail), DETAIL.bits(sketch.thumbnail)
        rows.append(np.concatenate([np.packbits(part) for part in parts]))
    return np.array(rows, np.uint8).reshape(-1, DETAIL_BYTES.stop)


def signs_of(packed: np.ndarray) -> np.ndarray:
    """Bits as 1 and -1."""
    return 2 * np.unpackbits(packed, axis=-1).astype(np.float32) - 1


class Outlines:
    """The outline bits of many pictures, laid out for counting."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.words = np.ascontiguousarray(hashes[:, OUTLINE_BYTES]).view(np.uint64).T.copy()

    def differing_bits(self, sketch: Sketch) -> np.ndarray:
        words = np.packbits(sketch.spectrum > 0).view(np.uint64)
        return np.bitwise_count(self.words ^ words[:, None]).sum(axis=0, dtype=np.uint8)


def likeness(coefficients: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Agreement of signs, weighted by size: an estimate of the two pictures' correlation."""
    return (coefficients * signs).sum(axis=-1) / (np.abs(coefficients).sum(axis=-1) + 1e-9)
