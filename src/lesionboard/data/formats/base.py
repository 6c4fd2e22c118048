"""What every decoder returns."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lesionboard.data.case import Box
from lesionboard.errors import DataError, LimitError

MAX_PIXELS = 80_000_000  # the largest mammograms have about 30 million
MAX_VOXELS = 1_000_000_000
MAX_BYTES = 500_000_000  # of a deflated DICOM file, unpacked
MAX_FRAMES = 1_000_000
LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])  # from DICOM's and ITK's patient axes to NIfTI's


def check_size(count: int, height: int, width: int) -> None:
    if height * width > MAX_PIXELS or count * height * width > MAX_VOXELS or count > MAX_FRAMES:
        raise LimitError(
            f"{count} frame(s) of {width} x {height} pixels pass the limit of {MAX_PIXELS:,} "
            f"pixels a frame, {MAX_VOXELS:,} a file or {MAX_FRAMES:,} frames: crop it or scale it down"
        )


def inflate(content: bytes, window_bits: int) -> bytes:
    inflated = zlib.decompressobj(window_bits).decompress(content, MAX_BYTES + 1)
    if len(inflated) > MAX_BYTES:
        raise LimitError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes: crop it")
    return inflated


class Pane(NamedTuple):
    """A part of an ultrasound screen that shows tissue."""

    box: Box
    spacing: tuple[float, float] | None


class Stack(ABC):
    """One or more frames of one size. Opening reads the header; `frame` decodes."""

    spacing: tuple[float, float] | None = None
    aspect: float = 1.0
    panes: Sequence[Pane] = ()
    patient: str | None = None
    lossy = False
    palette: Mapping[tuple[int, ...], int] = {}  # each colour's index
    # (frames, 4, 4): from a frame's row, column and depth in slices to RAS millimetres.
    placements: np.ndarray | None = None
    phases: np.ndarray | None = None  # each frame's, where the same slices were taken several times
    phase = 0  # which of `whole`'s phases this is
    numbers_all_frames = True  # whether a frame's number alone says which phase is meant

    def __init__(self, count: int, height: int, width: int) -> None:
        check_size(count, height, width)
        if min(count, height, width) < 1:
            raise DataError("it has no pixels: export it again")
        self.count = count
        self.shape = (height, width)

    @abstractmethod
    def frame(self, index: int) -> np.ndarray:
        """Pixels as a viewer shows them, (height, width) or (height, width, 3)."""

    def stored(self, index: int) -> np.ndarray:
        """The raw stored values, with no windowing or inversion, as masks need them."""
        return self.frame(index)

    @property
    def whole(self) -> Stack:
        """The file with all its phases."""
        return self

    @property
    def phase_count(self) -> int:
        return 1 if self.phases is None else int(self.phases.max()) + 1

    def in_phase(self, phase: int) -> Stack:
        return _Phase(self, phase)

    @property
    def order(self) -> Sequence[int]:
        """The frames from one end of the volume to the other."""
        if self.placements is None:
            return range(self.count)
        depths = self.placements[:, :3, 3] @ self.placements[0, :3, 2]
        return np.argsort(depths, kind="stable").tolist()

    @property
    def slice_mm(self) -> float | None:
        """The usual distance between neighbouring frames. None for a picture or a loop."""
        if self.placements is None or self.count < 2:
            return None
        normal = np.cross(self.placements[0, :3, 0], self.placements[0, :3, 1])
        depths = np.sort(self.placements[:, :3, 3] @ normal) / np.linalg.norm(normal)
        return float(np.median(np.diff(depths))) or None

    @property
    def crop(self) -> Box | None:
        """The part of a frame that holds the scan."""
        if not self.panes:
            return None
        boxes = [pane.box for pane in self.panes]
        x, y = min(box.x for box in boxes), min(box.y for box in boxes)
        right, bottom = max(b.x + b.width for b in boxes), max(b.y + b.height for b in boxes)
        return Box(x, y, right - x, bottom - y)

    def spacing_at(self, lesion: Box | None) -> tuple[float, float] | None:
        """The pixel spacing of the lesion's pane. With no lesion, None if the panes differ."""
        spacings = [pane.spacing for pane in self.panes if pane.spacing]
        if lesion:
            centre = Box(lesion.x + lesion.width // 2, lesion.y + lesion.height // 2, 1, 1)
            for box, spacing in self.panes:
                if spacing and centre.shift(-box.x, -box.y).clip((box.height, box.width)):
                    return spacing
        if not spacings:
            return self.spacing
        return spacings[0] if np.allclose(spacings, spacings[0], rtol=0.01) else None


class _Phase(Stack):
    def __init__(self, stack: Stack, phase: int) -> None:
        assert stack.placements is not None
        self._stack, self._frames = stack, np.flatnonzero(stack.phases == phase).tolist()
        super().__init__(len(self._frames), *stack.shape)
        self.spacing, self.aspect, self.panes = stack.spacing, stack.aspect, stack.panes
        self.placements, self.phase = stack.placements[self._frames], phase

    @property
    def whole(self) -> Stack:
        return self._stack

    def frame(self, index: int) -> np.ndarray:
        return self._stack.frame(self._frames[index])

    def stored(self, index: int) -> np.ndarray:
        return self._stack.stored(self._frames[index])
