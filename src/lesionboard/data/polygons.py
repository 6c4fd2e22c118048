"""Outlines in JSON: VIA, COCO, LabelMe, or a plain list of points."""

import json
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np

from lesionboard.errors import DataError

MAX_COORDINATE = 1e6
Outlines = list[np.ndarray]


def rasterise(source: Path | bytes, image: str, shape: tuple[int, int]) -> np.ndarray:
    """The union of the outlines that the file holds for `image`."""
    try:
        by_image = (
            _parse_file(source, source.stat().st_ctime_ns)
            if isinstance(source, Path)
            else _parse(source)
        )
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise DataError(
            "its JSON holds no outlines that can be read: use VIA, COCO polygons, or [[x, y], ...]"
        ) from error
    outlines, declared_shape = _for_image(by_image, image)
    if declared_shape not in (None, shape):
        raise DataError(
            f"its outlines were drawn on a {declared_shape} image, not {shape}: export them again"
        )
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:  # one by one, since fillPoly clears where polygons overlap
        cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], 1)
    if outlines and not mask.any():
        raise DataError("its outlines lie outside the image: give them in the image's pixels")
    return mask.view(bool)


Drawing = tuple[Outlines, tuple[int, int] | None]
ByName = dict[str, list[tuple[tuple[str, ...], Drawing]]]


def _for_image(by_name: ByName, image: str) -> Drawing:
    parts = PureWindowsPath(image).parts
    if "" in by_name or not parts:
        found = [entry for entries in by_name.values() for entry in entries]
    else:
        found = by_name.get(parts[-1], [])
    if len(found) > 1:
        found = [(own, drawing) for own, drawing in found if parts[-len(own) :] == own]
    if len(found) != 1:
        raise DataError(f"its JSON has {len(found)} entries for this image's name: it needs one")
    return found[0][1]


@lru_cache(maxsize=4)
def _parse_file(path: Path, _changed: int) -> ByName:
    """One file may hold the outlines of every image."""
    return _parse(path.read_bytes())


def _parse(content: bytes) -> ByName:
    document = json.loads(content)
    if isinstance(document, list):
        drawings = [("", _plain(document), None)]
    elif "annotations" in document:
        drawings = _coco(document)
    elif "shapes" in document:
        drawings = [("", [_labelme(shape) for shape in document["shapes"]], None)]
    else:
        drawings = [
            (file["filename"], _via(file["regions"]), None)
            for file in document.get("_via_img_metadata", document).values()
        ]
    by_name: ByName = {}
    for name, outlines, shape in drawings:
        parts = PureWindowsPath(name).parts
        by_name.setdefault(parts[-1] if parts else "", []).append((parts, (outlines, shape)))
    return by_name


def _outline(points: Any) -> np.ndarray:
    if isinstance(points[0], dict):
        points = [(point["x"], point["y"]) for point in points]
    outline = np.array(points, float).reshape(-1, 2)
    if len(outline) < 3 or not (np.abs(outline) < MAX_COORDINATE).all():
        raise ValueError("not a polygon")
    return outline


def _rectangle(x: float, y: float, right: float, bottom: float) -> np.ndarray:
    return _outline([(x, y), (right, y), (right, bottom), (x, bottom)])


def _plain(items: list[Any]) -> Outlines:
    if not items:
        return []
    first = items[0]
    several = isinstance(first, list) and (len(first) > 2 or isinstance(first[0], list | dict))
    return [_outline(points) for points in (items if several else [items])]


def _labelme(shape: dict[str, Any]) -> np.ndarray:
    if shape.get("shape_type") == "rectangle":
        return _rectangle(*shape["points"][0], *shape["points"][1])
    return _outline(shape["points"])


def _coco(document: dict[str, Any]) -> list[tuple[str, Outlines, Any]]:
    outlines: dict[Any, Outlines] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        if polygons := annotation.get("segmentation"):
            outlines[annotation["image_id"]] += map(_outline, polygons)
        else:
            x, y, width, height = annotation["bbox"]
            outlines[annotation["image_id"]].append(_rectangle(x, y, x + width - 1, y + height - 1))
    return [
        (i["file_name"], outlines[i["id"]], (i["height"], i["width"]) if i.get("width") else None)
        for i in document["images"]
    ]


def _via(regions: Any) -> Outlines:
    outlines = []
    for region in regions.values() if isinstance(regions, dict) else regions:
        shape = region["shape_attributes"]
        if shape["name"] == "rect":
            x, y = shape["x"], shape["y"]
            outlines.append(_rectangle(x, y, x + shape["width"] - 1, y + shape["height"] - 1))
        elif shape["name"] in ("circle", "ellipse"):
            angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
            radius_x, radius_y = (shape.get(key, shape.get("r")) for key in ("rx", "ry"))
            ring = radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)
            ring = ring * np.exp(1j * shape.get("theta", 0)) + complex(shape["cx"], shape["cy"])
            outlines.append(_outline(np.column_stack([ring.real, ring.imag])))
        else:
            points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
            outlines.append(_outline(list(points)))
    return outlines
