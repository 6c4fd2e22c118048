"""The one decoder behind training, the command line and the service."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import UnidentifiedImageError

from lesionboard.data.case import Box, Entry, Scan
from lesionboard.data.formats.base import Stack
from lesionboard.data.formats.medmnist import open_archive
from lesionboard.data.formats.raster import Raster
from lesionboard.data.polygons import rasterise
from lesionboard.errors import DataError

Source = Path | bytes
NIFTI_STARTS = (b"\x1f\x8b", b"\x5c\x01\0\0", b"\0\0\x01\x5c", b"\x1c\x02\0\0", b"\0\0\x02\x1c")
BARE_DICOM_STARTS = (b"\x08\0", b"\x02\0")


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM" or (head.startswith(BARE_DICOM_STARTS) and head[3:4] == b"\0")


def is_dicom_file(path: Path) -> bool:
    with path.open("rb") as file:
        return path.name != "DICOMDIR" and is_dicom(file.read(132))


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
            f"the {what} is not PNG, JPEG, TIFF, BMP, PGM, DICOM or NIfTI: export it as one of them"
        ) from error
    except Exception as error:  # on a damaged file, the decoders raise nearly anything
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise DataError(f"the {what} cannot be decoded ({cause}): export it again") from error


def open_stack(source: Source) -> Stack:
    with _decoding("image"):
        return _open(source)


def _open(source: Source) -> Stack:
    # pydicom and NiBabel take a second to import, so they wait until a file needs them.
    if isinstance(source, Path) and source.is_dir():
        from lesionboard.data.formats.dicom import Series

        return Series([f for f in sorted(source.iterdir()) if f.is_file() and is_dicom_file(f)])
    if isinstance(source, Path) and source.suffix.lower() == ".npz":
        return open_archive(source)
    content = source.read_bytes() if isinstance(source, Path) else source
    if is_dicom(content):
        from lesionboard.data.formats.dicom import Dicom

        return Dicom(content)
    if content.startswith(NIFTI_STARTS):
        from lesionboard.data.formats.nifti import Nifti

        return Nifti(content)
    return Raster(content)


def read_entry(entry: Entry) -> tuple[Scan, str | None]:
    """An entry's scan, and the patient id in its header."""
    stack = open_stack(Path(entry.path))
    scan = read_scan(
        stack,
        masks=[Path(mask) for mask in entry.masks],
        box=entry.box,
        frame=entry.frame,
        spacing=entry.spacing,
        name=entry.path,
    )
    return scan, stack.patient


def read_scan(
    stack: Stack,
    *,
    masks: Sequence[Source] = (),
    box: Box | None = None,
    frame: int | None = None,
    spacing: tuple[float, float] | None = None,
    name: str = "",
) -> Scan:
    """One frame with its lesion. `name` finds the image in a JSON file that covers several."""
    with _decoding("mask"):
        layers = [_open_mask(mask, stack, name) for mask in masks]
        if frame is None and stack.count > 1:
            frame = _largest_lesion(layers, stack.count)
    if frame is None and stack.count > 1:
        raise DataError(
            f"it has {stack.count} frames: give `frame` (0 to {stack.count - 1}), "
            "or a `mask` volume that marks the lesion"
        )
    frame = frame or 0
    if not 0 <= frame < stack.count:
        raise DataError(f"`frame` is {frame}, but its frames run from 0 to {stack.count - 1}")
    with _decoding("image"):
        pixels = stack.frame(frame)
        stored_shape = pixels.shape[:2]
        pixels = _plain(pixels[stack.crop.slices] if stack.crop else pixels)
    with _decoding("mask"):
        mask = _union(layers, frame, stored_shape, stack.crop)
    origin = (stack.crop.x, stack.crop.y) if stack.crop else (0, 0)
    if box:
        box = box.shift(-origin[0], -origin[1]).clip(pixels.shape)
        if box is None:
            raise DataError("its box lies outside the image: give x, y, width and height in pixels")
    if box and mask is not None:
        # Rows that share one mask each mean the lesion inside their own box.
        within = np.zeros_like(mask)
        within[box.slices] = mask[box.slices]
        if not within.any():
            raise DataError("its box and its mask do not overlap: correct one, or give only one")
        mask = within
    elif mask is not None:
        box = Box(*cv2.boundingRect(mask.view(np.uint8)))
    aspect = spacing[0] / spacing[1] if spacing else stack.aspect
    return Scan(pixels, mask, box, spacing or stack.spacing, aspect, origin, frame)


def _plain(pixels: np.ndarray) -> np.ndarray:
    """Contiguous, finite, of a type that OpenCV takes, and in one channel if it is grey."""
    if pixels.size == 0:
        raise DataError("it has no pixels: export it again")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
        finite = np.isfinite(pixels)
        pixels[~finite] = pixels[finite].min() if finite.any() else 0
    # A sample rules out most colour pictures at once.
    if pixels.ndim == 3 and not np.ptp(pixels[::32, ::32], axis=2).any():
        red, green, blue = cv2.split(pixels)
        if np.array_equal(red, green) and np.array_equal(red, blue):
            return red
    return np.ascontiguousarray(pixels)


def _is_json(source: Source) -> bool:
    if isinstance(source, Path):
        return source.suffix.lower() == ".json"
    return source[:99].lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith((b"[", b"{"))


def _open_mask(source: Source, image: Stack, name: str) -> Stack | np.ndarray:
    if _is_json(source):
        return rasterise(source, name, image.shape)
    mask = _open(source)
    if mask.affine is not None and image.affine is not None:
        from lesionboard.data.formats.nifti import Aligned, Nifti

        same_grid = (mask.count, mask.shape) == (image.count, image.shape)
        if isinstance(mask, Nifti) and not (
            same_grid and np.allclose(mask.affine, image.affine, atol=1e-3)
        ):
            return Aligned(mask, image, image.affine)
    if mask.count not in (1, image.count):
        raise DataError(f"it has {mask.count} frames and the image {image.count}: match them")
    return mask


def _plane(layer: Stack | np.ndarray, frame: int) -> np.ndarray:
    if isinstance(layer, np.ndarray):
        return layer
    return layer.lesion(frame if layer.count > 1 else 0)


def _largest_lesion(layers: list[Stack | np.ndarray], count: int) -> int | None:
    volumes = [layer for layer in layers if isinstance(layer, Stack) and layer.count > 1]
    areas = [sum(int(volume.lesion(i).sum()) for volume in volumes) for i in range(count)]
    return int(np.argmax(areas)) if any(areas) else None


def _union(
    layers: list[Stack | np.ndarray], frame: int, shape: tuple[int, ...], crop: Box | None
) -> np.ndarray | None:
    union = None
    for layer in layers:
        plane = _plane(layer, frame)
        # A mask may be drawn on the stored frame, or on the cropped picture that `preview` writes.
        if plane.shape != shape and not (crop and plane.shape == (crop.height, crop.width)):
            raise DataError(
                f"its size is {plane.shape[1]} x {plane.shape[0]} and the image's is "
                f"{shape[1]} x {shape[0]}: export it at the image's size"
            )
        if plane[[0, -1]].all() and plane[:, [0, -1]].all() and not plane.all():
            raise DataError("it is set all round the border: make the background 0, not the lesion")
        if crop and plane.shape == shape:
            if plane.any() and not plane[crop.slices].any():
                raise DataError("it lies outside the ultrasound region: draw it again")
            plane = plane[crop.slices]
        union = plane if union is None else union | plane
    return None if union is None or not union.any() else np.ascontiguousarray(union)
