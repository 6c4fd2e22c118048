"""From marked pixels to separate lesions, without strays, dots and lines."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lesionboard.data.case import Box
from lesionboard.errors import DataError, LimitError

DOT = 3  # pixels across, at most
THIN = 7  # pixels, at most, of a drawn line
LINE_LENGTH = 10  # times its width, at least
WHOLE_FRAME = 0.9  # of its area
# Next to a larger lesion, a piece below both limits is a drawing mistake.
STRAY_SHARE, STRAY_PIXELS = 0.01, 400
MAX_FINDINGS = 100
MAX_PIECES = 5000
MOST_SLICES = 5
SLICE_SHARE = 0.25  # of the largest's area; at its poles a lesion is mostly partial volume
NEARLY_WHOLE = 0.9


class Lesion(NamedTuple):
    """One lesion, on the frame where it is largest."""

    frame: int
    box: Box
    inside: np.ndarray  # its pixels, within the box
    slices: tuple[Lesion, ...] = ()  # on some of its other frames
    voxels: np.ndarray | None = None  # on all of its frames

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.inside))

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(shape[:2], bool)
        mask[self.box.slices] = self.inside
        return mask


def check_box(box: Box, shape: tuple[int, ...]) -> None:
    if min(box.width, box.height) < DOT or max(box.width, box.height) <= DOT:
        what = "a dot or a line"
    elif box.width * box.height >= 0.98 * shape[0] * shape[1]:
        what = "the whole frame"
    else:
        return
    raise DataError(f"its box is {box.width} x {box.height}, {what}: draw it round the lesion")


def find_lesions(planes: dict[int, np.ndarray], order: Sequence[int]) -> list[Lesion]:
    """Largest first. `order` lists the image's frames so that neighbours are next to each other."""
    if not planes:
        return []
    pieces = _pieces(planes, order)
    frame_area = next(iter(planes.values())).size
    faults = [_fault(piece, frame_area) for piece in pieces]
    lesions = [piece for piece, fault in zip(pieces, faults, strict=True) if not fault]
    if not lesions:
        what = next(filter(None, faults), "a dot")
        raise DataError(f"it marks {what}, which is no lesion: mark the lesion's area")
    least = min(STRAY_SHARE * lesions[0].area, STRAY_PIXELS)
    lesions = [lesion for lesion in lesions if lesion.area >= least]
    if len(lesions) > MAX_FINDINGS:
        raise LimitError(f"it marks more than the limit of {MAX_FINDINGS} separate lesions")
    return lesions


def _pieces(planes: dict[int, np.ndarray], order: Sequence[int]) -> list[Lesion]:
    """The connected parts. Parts that are two pixels apart, or less, are one."""
    from scipy import ndimage

    places = [place for place, frame in enumerate(order) if frame in planes]
    frames = order[places[0] : places[-1] + 1]
    corners = np.array([cv2.boundingRect(plane.view(np.uint8)) for plane in planes.values()])
    x, y = corners[:, :2].min(axis=0).tolist()
    right, bottom = (corners[:, :2] + corners[:, 2:]).max(axis=0).tolist()
    window = Box(x, y, right - x, bottom - y)
    marked = np.zeros((len(frames), window.height, window.width), np.uint8)
    for plane, frame in zip(marked, frames, strict=True):
        if frame in planes:
            plane[:] = planes[frame][window.slices]
    grown = np.stack([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in marked])
    numbers = ndimage.label(grown)[0] * marked
    sizes = np.bincount(numbers.ravel())
    if (sizes[1:] > DOT).sum() > MAX_PIECES:
        raise DataError(f"it is noise in over {MAX_PIECES:,} pieces: mark the lesion's area")
    pieces = []
    for number, extent in enumerate(ndimage.find_objects(numbers), 1):
        if sizes[number] > DOT:
            corner = x + extent[2].start, y + extent[1].start
            pieces.append(_piece(numbers[extent] == number, frames[extent[0]], corner))
    return sorted(pieces, key=lambda piece: -piece.area)


def _piece(voxels: np.ndarray, frames: Sequence[int], corner: tuple[int, int]) -> Lesion:
    voxels = np.stack([_filled(plane) for plane in voxels])

    def on(place: int) -> Lesion:
        box = Box(*cv2.boundingRect(voxels[place].view(np.uint8)))
        return Lesion(frames[place], box.shift(*corner), voxels[place][box.slices])

    areas = voxels.sum(axis=(1, 2))
    largest = int(areas.argmax())
    sizeable = np.flatnonzero(areas >= SLICE_SHARE * areas[largest]).tolist()
    others = [on(place) for place in sizeable if place != largest]
    others = [own for own in others if min(own.box[2:]) > DOT]
    spread = np.linspace(0, len(others) - 1, min(len(others), MOST_SLICES - 1)).round().astype(int)
    return on(largest)._replace(slices=tuple(others[index] for index in spread), voxels=voxels)


def _width(inside: np.ndarray) -> float:
    """The diameter of the largest disc that fits inside."""
    padded = np.pad(inside, 1).view(np.uint8)
    return 2 * float(cv2.distanceTransform(padded, cv2.DIST_L2, 3).max()) - 1


def _filled(inside: np.ndarray) -> np.ndarray:
    """An outline that was drawn with a thin pen means all that it encloses."""
    pixels = np.ascontiguousarray(inside).view(np.uint8)
    outlines, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros_like(pixels), outlines, -1, 1, cv2.FILLED).view(bool)
    is_outline = filled.sum() > 1.5 * inside.sum() and _width(inside) <= THIN
    return filled if is_outline else pixels.view(bool)


def _fault(piece: Lesion, frame_area: int) -> str | None:
    if max(piece.inside.shape) <= DOT:
        return "a dot"
    if piece.area >= WHOLE_FRAME * frame_area:
        return "the whole frame"
    width = _width(piece.inside)
    if width < 2 or (width <= THIN and piece.area > LINE_LENGTH * width**2):
        return "a line"
    return None


def within_box(lesions: list[Lesion], box: Box, shape: tuple[int, ...]) -> list[Lesion]:
    """Rows that share one mask each mean the lesion inside their own box."""
    parts = []
    for lesion in lesions:
        inside = lesion.mask(shape)[box.slices]
        if inside.any():
            own = Box(*cv2.boundingRect(np.ascontiguousarray(inside).view(np.uint8)))
            part = Lesion(lesion.frame, own.shift(box.x, box.y), inside[own.slices])
            if part.area >= NEARLY_WHOLE * lesion.area:
                part = part._replace(slices=lesion.slices, voxels=lesion.voxels)
            parts.append((part, part.area / lesion.area))
    if not parts:
        raise DataError("its box and its mask do not overlap: correct one, or give only one")
    parts.sort(key=lambda pair: -pair[0].area)
    # A neighbour may reach into the box.
    return [part for part, share in parts if share >= 0.5] or [parts[0][0]]
