"""What every decoder returns."""

import zlib
from abc import ABC, abstractmethod

import numpy as np

from lesionboard.data.case import Box
from lesionboard.errors import LimitError

MAX_PIXELS = 80_000_000  # the largest mammograms have about 30 million
MAX_VOXELS = 1_000_000_000
MAX_BYTES = 500_000_000  # of a deflated DICOM file, unpacked


def check_size(count: int, height: int, width: int) -> None:
    if height * width > MAX_PIXELS or count * height * width > MAX_VOXELS:
        raise LimitError(
            f"{count} frame(s) of {width} x {height} pixels pass the limit of {MAX_PIXELS:,} "
            f"pixels a frame or {MAX_VOXELS:,} a file: crop it or scale it down"
        )


def inflate(content: bytes, window_bits: int) -> bytes:
    inflated = zlib.decompressobj(window_bits).decompress(content, MAX_BYTES + 1)
    if len(inflated) > MAX_BYTES:
        raise LimitError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes: crop it")
    return inflated


class Stack(ABC):
    """One or more frames of one size. Opening reads the header; `frame` decodes."""

    spacing: tuple[float, float] | None = None
    aspect: float = 1.0
    crop: Box | None = None  # the part of a frame that holds the scan
    patient: str | None = None
    affine: np.ndarray | None = None  # from (row, column, frame) to the scanner's RAS millimetres

    def __init__(self, count: int, height: int, width: int) -> None:
        check_size(count, height, width)
        self.count = count
        self.shape = (height, width)

    @abstractmethod
    def frame(self, index: int) -> np.ndarray:
        """Pixels as a viewer shows them, (height, width) or (height, width, 3)."""

    def lesion(self, index: int) -> np.ndarray:
        """The frame read as a mask."""
        pixels = self.frame(index)
        return (pixels.max(axis=2) if pixels.ndim == 3 else pixels) > 0
