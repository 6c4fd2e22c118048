"""Which pictures a model learnt from, as hashes that hold no pixel and no id."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from lesionboard.data.case import Case
from lesionboard.data.copies.hashes import OUTLINE_BYTES, Outlines, hashes_of
from lesionboard.data.copies.matching import Matcher
from lesionboard.data.copies.signatures import sketch_of

PICTURES = "pictures"
# Earlier releases stored only the 255 outline bits, and asked that nine in ten agree.
OUTLINES = "hashes"
OUTLINE_DIFFERING_BITS = 25


def seen_hashes(cases: Sequence[Case], earlier: bytes | None = None) -> bytes:
    stored = safetensors.numpy.load(earlier) if earlier else {}
    hashes = hashes_of(sketch_of(case.signature) for case in cases)
    stored[PICTURES] = np.unique(np.vstack([hashes, stored.get(PICTURES, hashes)]), axis=0)
    return safetensors.numpy.save(stored)


class Seen:
    """The hashes of a bundle's training pictures. Safe to share between threads."""

    def __init__(self, stored: bytes) -> None:
        arrays = safetensors.numpy.load(stored)
        nothing = hashes_of([])
        self._pictures = Matcher(arrays.get(PICTURES, nothing))
        self._outlines = Outlines(arrays.get(OUTLINES, nothing[:, OUTLINE_BYTES]))

    def holds(self, signature: str) -> bool:
        """Whether the picture, or a copy of it, was in the training set."""
        sketch = sketch_of(signature)
        if (self._outlines.differing_bits(sketch) <= OUTLINE_DIFFERING_BITS).any():
            return True
        return next(self._pictures.matches(sketch), None) is not None


def was_seen(stored: bytes, cases: Sequence[Case]) -> np.ndarray:
    """True for a case whose picture was learnt from, and for its patient's other cases."""
    seen = Seen(stored)
    people = {case.person for case in cases if seen.holds(case.signature)}
    return np.array([case.person in people for case in cases], bool)
