"""The one rule for whether two pictures are the same, from a sketch of one and a hash of the other.

A copy has nearly the same detail once it is mirrored, turned, tilted and cropped back. A near-copy,
such as the next frame of an examination, has nearly the same outline as it lies, and similar detail.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from lesionboard.data.copies.alignment import Detail
from lesionboard.data.copies.hashes import (
    DETAIL_BYTES,
    LAYOUT,
    LAYOUT_BYTES,
    LAYOUT_SIDE,
    OUTLINE_BYTES,
    Outlines,
    likeness,
    signs_of,
)
from lesionboard.data.copies.lookup import Lookup
from lesionboard.data.copies.poses import (
    SYMMETRIES,
    SYMMETRY_MAPS,
    UNMOVED,
    starting_poses,
    symmetric_spectra,
)
from lesionboard.data.copies.signatures import Sketch

# A plain edge, such as a small breast's, matches many pictures. So the less of the disc has
# texture, the higher the similarity that a copy needs.
COPY_TEXTURE = (0.1, 0.3)
COPY_DETAIL = (0.95, 0.9)
LEAST_TEXTURE = 0.03

# The liver paper's rule, that 80% of outline bits agree, would on its own match a hundred slices of
# different patients in the brain MRI set.
NEAR_COPY_OUTLINE = 0.94
NEAR_COPY_DETAIL = 0.67  # above what an identical skull or scanner frame alone gives
OUTLINE_ALONE = 0.99  # for a picture with nothing in its middle

# Limits on the work for one picture.
OUTLINE_DIFFERING_BITS = 64
SHORTLIST = 1000
BATCH = 12
MOST_ALIGNED = 5 * BATCH

Match = tuple[int, float]  # a row of the hashes, and the likeness of its detail


class Matcher:
    """Searches a fixed set of hashes. Threads may share one."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes = hashes
        self.outlines = Outlines(hashes)
        layouts = signs_of(hashes[:, LAYOUT_BYTES]).reshape(-1, LAYOUT_SIDE, LAYOUT_SIDE)
        self.layouts = symmetric_spectra(layouts.astype(np.int8)).reshape(-1, LAYOUT_SIDE**2)
        self.lookup = Lookup(self.layouts > 0)

    def matches(self, sketch: Sketch, skip: int = -1) -> Iterator[Match]:
        """Yield matches lazily; a row may repeat. `skip` is the picture's own row, if it has one."""
        detail = Detail(sketch.thumbnail)
        return chain(self._near_copies(sketch, detail, skip), self._copies(sketch, detail, skip))

    def _near_copies(self, sketch: Sketch, detail: Detail, skip: int) -> Iterator[Match]:
        rows = np.flatnonzero(self.outlines.differing_bits(sketch) <= OUTLINE_DIFFERING_BITS)
        signs = signs_of(self.hashes[rows, OUTLINE_BYTES])[:, : len(sketch.spectrum)]
        outline = np.where(rows == skip, 0, likeness(sketch.spectrum, signs))
        closest = np.argsort(-outline, kind="stable")[:MOST_ALIGNED]
        closest = closest[outline[closest] >= NEAR_COPY_OUTLINE]
        if len(closest):
            rows = rows[closest]
            signs = signs_of(self.hashes[rows, DETAIL_BYTES])
            alike, texture = detail.fit(signs, UNMOVED.repeat(len(rows), axis=0))
            same = np.where(
                texture < LEAST_TEXTURE,
                outline[closest] >= OUTLINE_ALONE,
                alike >= NEAR_COPY_DETAIL,
            )
            yield from zip(rows[same].tolist(), alike[same].tolist(), strict=True)

    def _copies(self, sketch: Sketch, detail: Detail, skip: int) -> Iterator[Match]:
        rows, poses = self._candidates(sketch)
        rows, poses = rows[rows != skip], poses[rows != skip]
        for start in range(0, min(len(rows), MOST_ALIGNED), BATCH):
            batch = slice(start, start + BATCH)
            signs = signs_of(self.hashes[rows[batch], DETAIL_BYTES])
            alike, texture = detail.fit(signs, poses[batch])
            same = alike >= np.interp(texture, COPY_TEXTURE, COPY_DETAIL)
            same &= texture >= LEAST_TEXTURE
            if not same.any():
                return
            yield from zip(rows[batch][same].tolist(), alike[same].tolist(), strict=True)

    def _candidates(self, sketch: Sketch) -> tuple[np.ndarray, np.ndarray]:
        """Rows with a similar layout, the most alike first, and a rough pose for each."""
        poses = starting_poses(sketch.aspect)
        layouts = LAYOUT.sample(LAYOUT.filtered(sketch.thumbnail), poses) @ LAYOUT.cosines
        pose, found = self.lookup.nearest(layouts > 0, SHORTLIST)
        order = np.argsort(-likeness(layouts[pose], self.layouts[found]), kind="stable")
        # A head is nearly its own mirror image, so each symmetry of a row keeps its best pose.
        best = order[np.sort(np.unique(found[order], return_index=True)[1])]
        rows, symmetry = np.divmod(found[best], len(SYMMETRIES))
        return rows, poses[pose[best]] @ SYMMETRY_MAPS[symmetry]
