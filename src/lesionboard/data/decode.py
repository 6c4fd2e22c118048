"""The one decoder behind training, the command line and the service."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import UnidentifiedImageError

from lesionboard.data.case import Box, Case, Entry, Scan
from lesionboard.data.formats.base import Stack
from lesionboard.data.formats.opening import FileSource, open_file
from lesionboard.data.formats.raster import grey_if_possible
from lesionboard.data.regions.labels import Planes
from lesionboard.data.regions.lesions import Lesion, check_box, find_lesions, within_box
from lesionboard.data.regions.masks import looks_like_mask, read_masks
from lesionboard.data.regions.solid import measure_solid
from lesionboard.errors import DataError
from lesionboard.runtime import evenly_spaced

SEARCHED_FRAMES = 64


@contextmanager
def _decoding(what: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if what == "image":
            raise
        raise type(error)(f"the mask cannot be used, as {error}") from error
    except UnidentifiedImageError as error:
        raise DataError(
            f"the {what} is not PNG, JPEG, TIFF, BMP, PGM, DICOM, NIfTI, NRRD or MetaImage: "
            "export it as one of them"
        ) from error
    except Exception as error:  # on a damaged file, the decoders raise nearly anything
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise DataError(f"the {what} cannot be decoded ({cause}): export it again") from error


def open_stack(source: FileSource) -> Stack:
    with _decoding("image"):
        return open_file(source)


def is_mask(source: FileSource) -> bool:
    with _decoding("image"):
        return looks_like_mask(source)


class LastFile(threading.local):
    """Each thread's last file and masks, for rows that name them in turn. Keep it for one batch."""

    def __init__(self) -> None:
        self._stacks: dict[str, Stack] = {}
        self._masks: dict[Hashable, tuple[Planes, str | None]] = {}

    def stack(self, path: str) -> Stack:
        if path not in self._stacks:
            self._stacks, self._masks = {}, {}  # freed before the next file is read
            self._stacks[path] = open_stack(Path(path))
        return self._stacks[path]

    def masks(
        self, masks: Sequence[FileSource], wanted: str | None, image: Stack, name: str
    ) -> tuple[Planes, str | None]:
        if (key := (tuple(masks), wanted, image.phase)) not in self._masks:
            self._masks = {key: read_masks(masks, wanted, image, name)}
        return self._masks[key]


def read_entry(entry: Entry, last: LastFile | None = None) -> tuple[Scan, Stack]:
    """An entry's scan, and the file that it is from."""
    last = last or LastFile()
    stack = last.stack(entry.path)
    scan = read_scan(
        stack,
        masks=[Path(mask) for mask in entry.masks],
        mask_label=entry.mask_label,
        box=entry.box,
        frame=entry.frame,
        phase=entry.phase,
        spacing=entry.spacing,
        name=entry.path,
        click=entry.click,
        search_frames=entry.search_frames,
        last=last,
    )
    return scan, stack


def read_alone(case: Case, load: Callable[[Case], Scan]) -> Scan:
    """The case as if it came with no region. Nor may its mask choose a volume's frame."""
    if case.searchable:
        return read_entry(replace(case, masks=(), box=None, search_frames=True))[0]
    return load(case).alone()


def read_scan(
    stack: Stack,
    *,
    masks: Sequence[FileSource] = (),
    mask_label: str | None = None,
    box: Box | None = None,
    frame: int | None = None,
    phase: str | None = None,
    spacing: tuple[float, float] | None = None,
    name: str = "",
    click: tuple[int, int] | None = None,
    any_frame: bool = False,
    search_frames: bool = False,
    last: LastFile | None = None,
) -> Scan:
    """Decode one frame with its largest lesion, and any other lesions.

    `name` finds the image in a JSON file that covers several. With `any_frame`, the first phase and
    its middle frame are used when nothing else selects one. With `search_frames`, the scan then
    holds frames from all through the stack.
    """
    stack, frame = _one_phase(stack, phase, frame, any_frame)
    if frame is not None and not 0 <= frame < stack.count:
        raise DataError(f"`frame` is {frame}, but its frames run from 0 to {stack.count - 1}")
    with _decoding("mask"):
        planes, no_lesion = (last.masks if last else read_masks)(masks, mask_label, stack, name)
    searched: Sequence[int] = ()
    if frame is None and (stack.count == 1 or not planes.keys() - {None}):
        if stack.count > 1 and search_frames and not (box or click or planes):
            searched = evenly_spaced(list(stack.order), SEARCHED_FRAMES)
        elif stack.count > 1 and not any_frame:
            raise DataError(
                f"it has {stack.count} frames: give `frame` (0 to {stack.count - 1}), or a `mask` "
                f"volume that marks the lesion{f' ({no_lesion})' * bool(no_lesion)}"
            )
        frame = stack.count // 2
    crop = stack.crop or Box(0, 0, *stack.shape[::-1])
    shape = crop.height, crop.width
    with _decoding("mask"):
        lesions = find_lesions(_cropped(planes, frame, crop), stack.order)
    if box:
        box = box.shift(-crop.x, -crop.y).clip(shape)
        if box is None:
            raise DataError("its box lies outside the image: give x, y, width and height in pixels")
        check_box(box, shape)
        lesions = within_box(lesions, box, shape) if lesions else []

    if click:
        click = click[0] - crop.x, click[1] - crop.y
        if not (0 <= click[0] < crop.width and 0 <= click[1] < crop.height):
            raise DataError("its click lies outside the image: give x and y in pixels")

    @cache
    def pixels_of(index: int) -> np.ndarray:
        with _decoding("image"):
            pixels = stack.frame(index)
            if pixels.shape[:2] != stack.shape:
                raise DataError("its frames differ in size: export them apart")
            return _plain(pixels[crop.slices])

    def scan_of(index: int, own_box: Box | None, lesion: Lesion | None) -> Scan:
        own = spacing or stack.spacing_at(own_box and own_box.shift(crop.x, crop.y))
        aspect = own[0] / own[1] if own else stack.aspect
        mask = lesion.mask(shape) if lesion else None
        place = own, aspect, (crop.x, crop.y), index
        return Scan(pixels_of(index), mask, own_box, *place, stored_shape=stack.shape)

    if not lesions:
        frames = tuple(scan_of(index, None, None) for index in searched)
        scan = scan_of(frame or 0, box, None)
        return replace(scan, no_lesion=no_lesion, click=click, frames=frames)

    def finding(lesion: Lesion) -> Scan:
        scan = scan_of(lesion.frame, box if box and len(lesions) == 1 else lesion.box, lesion)
        solid, whole = None, lesion.voxels if frame is None else None
        if whole is not None and scan.spacing and (gap := stack.slice_mm):
            solid = measure_solid(whole, (gap, *scan.spacing))
        slices = tuple(scan_of(own.frame, own.box, own) for own in lesion.slices)
        return replace(scan, slices=slices, solid=solid)

    first, *others = map(finding, lesions)
    return replace(first, others=tuple(others))


def _one_phase(
    stack: Stack, phase: str | None, frame: int | None, any_frame: bool
) -> tuple[Stack, int | None]:
    """The chosen phase's frames, and `frame` as a number among those."""
    if stack.phases is None:
        return stack, frame
    choices = f"0 to {stack.phase_count - 1}"
    if phase:
        number = phase.strip().removesuffix(".0")
        if not number.isdecimal() or int(number) >= stack.phase_count:
            raise DataError(f"`phase` is {phase!r}: write its number in time, from {choices}")
        return stack.in_phase(int(number)), frame
    if frame is not None and stack.numbers_all_frames and 0 <= frame < stack.count:
        own = int(stack.phases[frame])
        return stack.in_phase(own), int((stack.phases[:frame] == own).sum())
    if any_frame:
        return stack.in_phase(0), frame
    raise DataError(f"it has {stack.phase_count} phases: give `phase` ({choices})")


def _cropped(planes: Planes, frame: int | None, crop: Box) -> dict[int, np.ndarray]:
    """The planes of `frame`, or of every frame, within the part that holds the scan."""
    if frame is not None:
        own = [planes[key] for key in (frame, None) if key in planes]
        planes = {frame: np.logical_or.reduce(own)} if own else {}
    elif None in planes:
        raise DataError("one mask is a volume and another a single picture: give `frame`")
    inside = {key or 0: np.ascontiguousarray(plane[crop.slices]) for key, plane in planes.items()}
    inside = {key: plane for key, plane in inside.items() if plane.any()}
    if planes and not inside:
        raise DataError("it lies outside the ultrasound region: draw it again")
    return inside


def _plain(pixels: np.ndarray) -> np.ndarray:
    """Make the pixels contiguous, finite, of a type that OpenCV takes, and one channel if grey."""
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
        finite = np.isfinite(pixels)
        pixels[~finite] = pixels[finite].min() if finite.any() else 0
    # A sample rules out most colour pictures at once.
    if pixels.ndim == 3 and not np.ptp(pixels[::32, ::32], axis=2).any():
        pixels = grey_if_possible(pixels)
    return np.ascontiguousarray(pixels)
