"""Copies of a picture, made the ways that people make them."""

import cv2
import numpy as np
from xxhash import xxh3_128_hexdigest

from lesionboard.data.case import Case
from lesionboard.data.copies.signatures import signature


def case_of(pixels, name, patient=None):
    """What ingest makes of these pixels, with no file behind it."""
    digest = xxh3_128_hexdigest(pixels.tobytes())
    return Case(
        image=name,
        path=name,
        patient=patient,
        key=digest,
        digest=digest,
        signature=signature(pixels),
        width=pixels.shape[1],
        height=pixels.shape[0],
        region="none",
        blank=bool(pixels.min() == pixels.max()),
    )


def tilted(pixels, degrees, corners="black", expand=False):
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    size = np.array([width, height])
    canvas = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int) if expand else size
    matrix[:, 2] += (canvas - size) / 2
    border = cv2.BORDER_REFLECT if corners == "reflected" else cv2.BORDER_CONSTANT
    fill = (255 * (corners == "white"),) * 3
    return cv2.warpAffine(pixels, matrix, canvas.tolist(), borderMode=border, borderValue=fill)


def cropped(pixels, left, right, top, bottom):
    height, width = pixels.shape[:2]
    rows = slice(round(top * height), height - round(bottom * height))
    return pixels[rows, round(left * width) : width - round(right * width)]


def resized(pixels, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=method)


def recompressed(pixels, quality):
    file = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)


def _tilt(corners, expand=False, least=2):
    def edit(pixels, random):
        return tilted(pixels, random.choice([-1, 1]) * random.uniform(least, 15), corners, expand)

    return edit


def _crop_anywhere(pixels, random):
    across, down = random.uniform(0.02, 0.1, 2)
    left, top = random.uniform(0, [across, down])
    return cropped(pixels, left, across - left, top, down - top)


def _crop_sides(count):
    def edit(pixels, random):
        across, down = (random.permutation([0.1, 0]) for _ in range(2))
        if count == 1:
            (across, down)[random.integers(2)][:] = 0
        return cropped(pixels, *across, *down)

    return edit


def _mirror(pixels, random):
    return cv2.flip(pixels, int(random.integers(2)))


def _turn(pixels, random):
    return cv2.rotate(pixels, int(random.integers(3)))


def _shrink(pixels, random):
    return recompressed(resized(pixels, random.uniform(0.5, 0.9)), random.uniform(60, 90))


def _both(first, second):
    return lambda pixels, random: second(first(pixels, random), random)


# Each takes 8-bit pixels and a random generator.
EDITS = {
    "resized, JPEG": _shrink,
    "mirror": _mirror,
    "quarter turns": _turn,
    "tilt, black": _tilt("black"),
    "tilt, white": _tilt("white"),
    "tilt, reflected": _tilt("reflected"),
    "tilt of 15": _tilt("black", least=15),
    "tilt, expanded, black": _tilt("black", expand=True),
    "tilt, expanded, white": _tilt("white", expand=True),
    "tilt, expanded, reflected": _tilt("reflected", expand=True),
    "crop up to 10%, resized back": lambda pixels, random: cv2.resize(
        _crop_anywhere(pixels, random), pixels.shape[1::-1]
    ),
    "crop 10%, centred": lambda pixels, random: cropped(pixels, *[0.05] * 4),
    "crop 10% off one side": _crop_sides(1),
    "crop 10% off two sides": _crop_sides(2),
    "crop 10% off every side": lambda pixels, random: cropped(pixels, *[0.1] * 4),
    "mirror, tilt": _both(_mirror, _tilt("black")),
    "turn, crop, resized, JPEG": _both(_both(_turn, _crop_anywhere), _shrink),
    "tilt, crop": _both(_tilt("black"), _crop_anywhere),
}
