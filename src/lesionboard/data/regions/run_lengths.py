"""COCO's run-length masks, checked before anything is drawn, since they may come from an upload."""

from typing import Any

import numpy as np

from lesionboard.errors import DataError

MORE, NEGATIVE, BITS = 0x20, 0x10, 5


def decode_run_lengths(runs: dict[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    """Runs go down each column in turn, and start with background."""
    counts = _unpacked(runs["counts"]) if isinstance(runs["counts"], str) else runs["counts"]
    if tuple(runs["size"]) != shape or sum(counts) != shape[0] * shape[1] or min(counts) < 0:
        raise DataError("its run lengths do not fill an image of this size: export them again")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(shape[::-1]).T


def _unpacked(text: str) -> list[int]:
    """Decode COCO's string: five bits per character, and from the fourth run on, each is a difference.

    The difference is from the previous run of the same kind, background or lesion.
    """
    counts: list[int] = []
    number = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        number |= (code & (MORE - 1)) << shift
        shift = min(shift + BITS, 64)
        if not code & MORE:
            if code & NEGATIVE:
                number -= 1 << shift
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts
