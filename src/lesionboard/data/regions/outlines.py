"""Outlines in text: VIA, COCO, LabelMe or a plain list of points in JSON, and YOLO's lines."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from PIL import Image

from lesionboard.data.regions.labels import Label, Planes
from lesionboard.data.regions.run_lengths import decode_run_lengths
from lesionboard.errors import DataError

MAX_COORDINATE = 1e6
# VIA keeps a region's class under a key of the user's choosing.
VIA_CLASS_KEYS = ("label", "class", "name", "type", "category")


@dataclass(frozen=True)
class Outline:
    paint: Callable[[np.ndarray], Any]  # sets its pixels to 1 on a canvas of the image's size
    name: str | None = None
    value: int | None = None


@dataclass(frozen=True)
class Drawing:
    """All that a file holds for one image."""

    shapes: list[Outline]
    path: tuple[str, ...] = ()
    size: tuple[int, int] | None = None  # the height and width that it was drawn at


def json_labels(source: Path | bytes, image: str, size: tuple[int, int]) -> list[Label]:
    try:
        if isinstance(source, Path):
            by_name = _parse_file(source, source.stat().st_ctime_ns)
        else:
            by_name = _parse(source)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise DataError(
            "its JSON holds no outlines that can be read: use VIA, COCO, LabelMe or [[x, y], ...]"
        ) from error
    drawing = _for_image(by_name, image)
    if drawing.size not in (None, size):
        raise DataError(
            f"its outlines were drawn on a {drawing.size} image, not {size}: export them again"
        )
    return _labels(drawing.shapes, size)


def yolo_labels(text: str, size: tuple[int, int]) -> list[Label]:
    """Each line is a class number, and a polygon or a box's centre and size, as shares of the image."""
    shapes = []
    for line in filter(None, map(str.split, text.splitlines())):
        points = np.array(line[1:], float).reshape(-1, 2) * size[::-1]
        if len(points) == 2:
            paint = _rectangle(*(points[0] - points[1] / 2), *(points[0] + points[1] / 2 - 1))
        else:
            paint = _polygon(points)
        shapes.append(Outline(paint, value=int(line[0])))
    return _labels(shapes, size)


def _labels(shapes: list[Outline], size: tuple[int, int]) -> list[Label]:
    groups = defaultdict(list)
    for shape in shapes:
        groups[(shape.name or "").strip().casefold(), shape.value].append(shape)
    return [Label(partial(_draw, own, size), own[0].name, own[0].value) for own in groups.values()]


def _draw(shapes: list[Outline], size: tuple[int, int]) -> Planes:
    canvas = np.zeros(size, np.uint8)
    for shape in shapes:  # one by one, since fillPoly clears where polygons overlap
        shape.paint(canvas)
    if not canvas.any():
        raise DataError("its outlines lie outside the image: give them in the image's pixels")
    return {None: canvas.view(bool)}


def _for_image(by_name: dict[str, list[Drawing]], image: str) -> Drawing:
    parts = PureWindowsPath(image).parts
    if "" in by_name or not parts:
        found = [drawing for drawings in by_name.values() for drawing in drawings]
    else:
        found = by_name.get(parts[-1], [])
    if len(found) > 1:
        found = [drawing for drawing in found if parts[-len(drawing.path) :] == drawing.path]
    if len(found) != 1:
        raise DataError(f"its JSON has {len(found)} entries for this image's name: it needs one")
    return found[0]


@lru_cache(maxsize=4)
def _parse_file(path: Path, _changed: int) -> dict[str, list[Drawing]]:
    """One file may hold the outlines of every image."""
    return _parse(path.read_bytes())


def _parse(content: bytes) -> dict[str, list[Drawing]]:
    document = json.loads(content)
    if isinstance(document, list):
        drawings = [Drawing(_plain(document))]
    elif "annotations" in document:
        drawings = _coco(document)
    elif "shapes" in document:
        size = document.get("imageHeight"), document.get("imageWidth")
        shapes = [Outline(_labelme(shape), shape.get("label")) for shape in document["shapes"]]
        drawings = [Drawing(shapes, size=size if all(size) else None)]
    else:
        drawings = [
            Drawing(_via(file["regions"]), PureWindowsPath(file["filename"]).parts)
            for file in document.get("_via_img_metadata", document).values()
        ]
    by_name = defaultdict(list)
    for drawing in drawings:
        by_name[drawing.path[-1] if drawing.path else ""].append(drawing)
    return dict(by_name)


def _polygon(points: Any) -> Callable[[np.ndarray], Any]:
    if isinstance(points[0], dict):
        points = [(point["x"], point["y"]) for point in points]
    outline = np.array(points, float).reshape(-1, 2)
    if not (np.abs(outline) < MAX_COORDINATE).all():
        raise ValueError("not a polygon")
    return partial(cv2.fillPoly, pts=[np.rint(outline).astype(np.int32)], color=1)


def _rectangle(x: float, y: float, right: float, bottom: float) -> Callable[[np.ndarray], Any]:
    return _polygon([(x, y), (right, y), (right, bottom), (x, bottom)])


def _ellipse(
    centre: complex, across: float, down: float, turn: float = 0
) -> Callable[[np.ndarray], Any]:
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * turn) + centre
    return _polygon(np.column_stack([ring.real, ring.imag]))


def _plain(items: list[Any]) -> list[Outline]:
    if not items:
        return []
    first = items[0]
    several = isinstance(first, list) and (len(first) > 2 or isinstance(first[0], list | dict))
    return [Outline(_polygon(points)) for points in (items if several else [items])]


def _labelme(shape: dict[str, Any]) -> Callable[[np.ndarray], Any]:
    kind, points = shape.get("shape_type"), shape["points"]
    if kind == "rectangle":  # some forks store all four corners
        return _rectangle(*np.min(points, axis=0), *np.max(points, axis=0))
    if kind == "circle":
        centre, edge = (complex(*point) for point in points)
        return _ellipse(centre, abs(edge - centre), abs(edge - centre))
    if kind == "mask":
        x, y = (max(0, int(end)) for end in points[0])
        return partial(_paste, shape["mask"], x, y)
    # A ruler or a marker encloses nothing.
    return _polygon(points[:1] if kind in ("point", "points") else points)


def _paste(encoded: str, x: int, y: int, canvas: np.ndarray) -> None:
    picture = Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"])
    if picture.width > canvas.shape[1] or picture.height > canvas.shape[0]:
        raise DataError("it holds a shape that is larger than the image: export it again")
    window = canvas[y : y + picture.height, x : x + picture.width]
    window |= np.asarray(picture.convert("L"))[: window.shape[0], : window.shape[1]] > 0


def _paint_runs(runs: dict[str, Any], canvas: np.ndarray) -> None:
    canvas |= decode_run_lengths(runs, canvas.shape)


def _coco(document: dict[str, Any]) -> list[Drawing]:
    names = {category["id"]: category.get("name") for category in document.get("categories", [])}
    shapes: dict[Any, list[Outline]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        segmentation, category = annotation.get("segmentation"), annotation.get("category_id")
        if isinstance(segmentation, dict):
            paints = [partial(_paint_runs, segmentation)]
        elif segmentation:
            paints = [_polygon(points) for points in segmentation]  # type: ignore[misc]
        else:
            x, y, width, height = annotation["bbox"]
            paints = [_rectangle(x, y, x + width - 1, y + height - 1)]  # type: ignore[list-item]
        shapes[annotation["image_id"]] += [
            Outline(p, names.get(category), category) for p in paints
        ]
    return [
        Drawing(
            shapes[image["id"]],
            PureWindowsPath(image["file_name"]).parts,
            (image["height"], image["width"]) if image.get("width") else None,
        )
        for image in document["images"]
    ]


def _via(regions: Any) -> list[Outline]:
    return [
        Outline(
            _via_shape(region["shape_attributes"]),
            _via_class(region.get("region_attributes") or {}),
        )
        for region in (regions.values() if isinstance(regions, dict) else regions)
    ]


def _via_shape(shape: dict[str, Any]) -> Callable[[np.ndarray], Any]:
    if shape["name"] == "rect":
        x, y = shape["x"], shape["y"]
        return _rectangle(x, y, x + shape["width"] - 1, y + shape["height"] - 1)
    if shape["name"] in ("circle", "ellipse", "point"):
        across, down = (shape.get(key, shape.get("r", 0)) for key in ("rx", "ry"))
        return _ellipse(complex(shape["cx"], shape["cy"]), across, down, shape.get("theta", 0))
    return _polygon(list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))


def _via_class(attributes: dict[str, Any]) -> str | None:
    for key in sorted(attributes, key=lambda key: key.casefold() not in VIA_CLASS_KEYS):
        value = attributes[key]
        if isinstance(value, dict):  # check boxes
            value = " ".join(name for name, ticked in value.items() if ticked)
        if value:
            return str(value)
    return None
