"""Shape and margin of a lesion, from its mask."""

from dataclasses import astuple

import cv2
import numpy as np

from lesionboard.data.case import Box, Scan, Solid

NAMES = (
    "solidity",
    "circularity",
    "convexity",
    "extent",
    "elongation",
    "height over width",
    "orientation",
    "radial spread",
    "contrast across the edge",
    "edge sharpness",
    "unevenness inside",
    "shadow behind",
)
SOLID_NAMES = (
    "volume",
    "surface area",
    "longest diameter in 3D",
    "sphericity",
    "elongation in 3D",
    "flatness",
)
# Lesions are measured at one size, so that the scanner's resolution does not show in the outline.
SPAN = 96
RING = 8


def shape_features(scan: Scan) -> np.ndarray:
    grey, mask = _at_standard_size(scan)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max(outlines, key=cv2.contourArea)
    hull = cv2.convexHull(outline)
    area, perimeter = max(cv2.contourArea(outline), 1), max(cv2.arcLength(outline, True), 1)
    x, y, width, height = cv2.boundingRect(outline)
    moments = cv2.moments(mask, binaryImage=True)
    spread = moments["mu20"] + moments["mu02"] + 1
    skew = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / spread
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    radii = np.linalg.norm(outline[:, 0] - centre, axis=1)

    inside = mask > 0
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3) - cv2.distanceTransform(
        1 - mask, cv2.DIST_L2, 3
    )
    inner, outer = grey[inside & (depth <= RING)], grey[~inside & (depth >= -RING)]
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.5)
    slope = np.hypot(*(cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))))
    below = grey[y + height : y + height + SPAN // 2]
    beside = np.hstack(
        [below[:, max(0, x - width // 2) : x], below[:, x + width : x + width + width // 2]]
    )
    return np.array(
        [
            area / max(cv2.contourArea(hull), area),
            min(4 * np.pi * area / perimeter**2, 1),
            cv2.arcLength(hull, True) / perimeter,
            inside.sum() / (width * height),
            abs(skew),
            np.log(height / width),
            abs(np.angle(skew)) / np.pi,  # 0 lies along the skin, 1 stands upright
            radii.std() / (radii.mean() + 1e-6),
            _contrast(outer, inner),
            _contrast(slope[np.abs(depth) <= 2], slope[np.abs(depth) <= RING]),
            grey[inside].std() / (grey[inside].mean() + 0.05),
            _contrast(beside, below[:, x + width // 4 : x + width - width // 4]),
        ]
    )


def solid_features(solid: Solid | None) -> np.ndarray:
    """As logarithms, since volumes span orders of magnitude."""
    return np.log(astuple(solid)) if solid else np.full(len(SOLID_NAMES), np.nan)


def _contrast(one: np.ndarray, other: np.ndarray) -> float:
    if not (one.size and other.size):
        return 0.0
    return float((one.mean() - other.mean()) / (one.mean() + other.mean() + 0.02))


def _at_standard_size(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The lesion and its surroundings, with square pixels."""
    assert scan.mask is not None
    box = Box(*cv2.boundingRect(scan.mask.view(np.uint8)))
    reach = max(box.width, box.height) * 2 // 3 + 1
    area = Box(box.x - reach, box.y - reach, box.width + 2 * reach, box.height + 2 * reach)
    slices = (area.clip(scan.mask.shape) or box).slices
    unit = scan.to_unit(scan.pixels[slices])
    zoom = SPAN / max(box.width, box.height * scan.aspect)
    size = max(2, round(unit.shape[1] * zoom)), max(2, round(unit.shape[0] * zoom * scan.aspect))
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    grey = cv2.resize(unit.mean(axis=2) if unit.ndim == 3 else unit, size, interpolation=method)
    cover = cv2.resize(scan.mask[slices].astype(np.float32), size, interpolation=method)
    cover = cv2.GaussianBlur(cover, (0, 0), 1)
    return grey, (cover >= cover.max() / 2).astype(np.uint8)
