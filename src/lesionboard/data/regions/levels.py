"""Which values of a mask are labels, and which are soft edges or compression noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from lesionboard.data.case import Box
from lesionboard.errors import DataError

BORDER_SHARE = 0.8  # of the border, for a value other than 0 to be the background
NOISE = 16  # the grey levels by which JPEG moves a flat area
SMALL_NUMBERS = 32  # whole values up to here are label numbers, never shades
FEWEST_PIXELS = 4  # of a label beside others
# As shares of the contrast between background and lesion:
NEAR, PLATEAU = 0.15, 0.05
MOST_SHADES = 8
MARGIN = 2

NOT_A_MASK = (
    "it looks like a picture or an overlay, not a mask: give an image with one flat value or colour "
    "for the lesion, and another for the background"
)


@dataclass
class Levels:
    """`numbers` is (planes, rows, columns) within `window`: 0, or 1 + an index into `values`."""

    values: np.ndarray  # (labels, channels)
    numbers: np.ndarray
    window: Box
    exact: bool


def find_levels(planes: np.ndarray, lossy: bool) -> Levels | None:
    """`planes` is (planes, rows, columns, channels). None for an empty mask."""
    if planes.dtype.kind == "f":
        planes = np.nan_to_num(planes, posinf=0, neginf=0)
    background = _background(planes, NOISE * lossy)
    marked = np.logical_or.reduce(
        [(planes[..., c] != v).any(axis=0) for c, v in enumerate(background)]
    )
    if not marked.any():
        return None
    x, y, width, height = cv2.boundingRect(marked.view(np.uint8))
    window = Box(x - MARGIN, y - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN).clip(marked.shape)
    assert window is not None
    # The planes lie one below the other, so that OpenCV filters them in one call.
    tall = planes[(slice(None), *window.slices)].reshape(-1, window.width, planes.shape[3])
    exact = None if lossy else _exact(tall, background)
    values, numbers = exact or _approximate(
        tall, background, lossy, planes[..., 0].size, len(planes)
    )
    return Levels(values, numbers.reshape(len(planes), window.height, -1), window, bool(exact))


def _background(planes: np.ndarray, noise: int) -> np.ndarray:
    """Zero, unless another value fills the border, the corners and most of the mask."""
    edges = planes[:, 0], planes[:, -1], planes[:, :, 0], planes[:, :, -1]
    border = np.concatenate([edge.reshape(-1, planes.shape[3]) for edge in edges])
    usual = np.sort(border, axis=0)[len(border) // 2]

    def share(pixels: np.ndarray) -> float:
        return float((np.abs(pixels.astype(np.float64) - usual).max(axis=-1) <= noise).mean())

    if np.abs(usual.astype(np.float64)).max() > noise:
        corners = planes[:, [0, 0, -1, -1], [0, -1, 0, -1]]
        if share(border) >= BORDER_SHARE and share(corners) > 0.5 and 0.5 < share(planes) < 1:
            return usual
    return np.zeros_like(usual)


def _exact(tall: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each distinct value as a label, unless most of them occur only along edges."""
    marked = (tall != background).any(axis=2)
    pixels = tall[marked]
    if (pixels == pixels[0]).all():
        return pixels[:1], marked.view(np.uint8)
    keys = pixels.astype(np.float64) @ 65536.0 ** np.arange(tall.shape[2])
    _, first, index, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    values, numbers = pixels[first], np.zeros(marked.shape, np.float32)
    numbers[marked] = index + 1
    flat = cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    solid = len(np.unique(numbers[flat & marked]))
    numbered = not (values % 1).any() and np.abs(values.astype(float)).max() <= SMALL_NUMBERS
    if not numbered and 2 * solid <= len(values):
        return None
    kept = counts >= min(FEWEST_PIXELS, int(counts.max()))
    renumbered = np.append(0, np.cumsum(kept) * kept).astype(np.int32)
    return values[kept], renumbered[numbers.astype(np.int32)]


def _approximate(
    tall: np.ndarray, background: np.ndarray, lossy: bool, frame_pixels: int, planes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The strongest value and any other plateau are labels, and each pixel takes the nearest."""
    tall = tall.astype(np.float32)

    def distance(value: np.ndarray) -> np.ndarray:
        return np.abs(tall - value).max(axis=2).astype(np.float32)

    strength = distance(background)
    if lossy and strength.max() < NOISE:
        raise DataError(
            f"JPEG compression has destroyed its values, which reach only {strength.max():.0f}: "
            "save it as PNG from the original"
        )
    smooth = cv2.medianBlur(strength, 3)
    peak = smooth if smooth.max() > strength.max() / 2 else strength  # an outline is too thin
    contrast = float(peak.max())
    strongest = tall.reshape(-1, tall.shape[2])[np.minimum(peak, strength).argmax()]
    values = [np.median(tall[distance(strongest) <= NEAR * contrast], axis=0)]
    distances = [strength, distance(values[0])]
    while (unexplained := np.min(distances, axis=0) > NEAR * contrast).any():
        candidate = _commonest(tall[unexplained], PLATEAU * contrast)
        away = distance(candidate)
        close = away <= PLATEAU * contrast
        # Along a soft edge, every shade is about as common as the next.
        stands_out = close.sum() >= 0.7 * (away <= NEAR * contrast).sum()
        has_inside = cv2.erode(close.view(np.uint8), np.ones((4, 4), np.uint8)).any()
        if not (stands_out and has_inside) or len(values) == MOST_SHADES:
            break
        values.append(candidate)
        distances.append(away)
    numbers = np.argmin(distances, axis=0)
    numbers[(numbers == 0) & (distances[1] == strength)] = 1
    if unexplained.sum() > 0.25 * frame_pixels or (
        unexplained.sum() > 0.3 * (numbers > 0).sum() and _is_textured(strength / contrast, planes)
    ):
        raise DataError(NOT_A_MASK)
    return np.array(values), numbers


def _commonest(pixels: np.ndarray, step: float) -> np.ndarray:
    cells = np.floor(pixels / step).astype(np.int64) @ 1024 ** np.arange(pixels.shape[1])
    distinct, counts = np.unique(cells, return_counts=True)
    return np.median(pixels[cells == distinct[counts.argmax()]], axis=0)


def _is_textured(strength: np.ndarray, planes: int) -> bool:
    """A soft mask has one contour for each lesion at any level. Tissue has dozens."""
    levels = ((strength > level).view(np.uint8) for level in (0.35, 0.5, 0.65))
    contours = (
        cv2.findContours(level, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0] for level in levels
    )
    return sum(map(len, contours)) > 24 * planes
