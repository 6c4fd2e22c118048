"""Boxes as sheets give them: by size, corners or centre, in four columns or in one."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from lesionboard.data.case import Box
from lesionboard.data.reading import BOX_ROLES, Reading
from lesionboard.data.table import column_key, is_missing, number
from lesionboard.errors import DataError, suggestion

Form = Literal["size", "corners", "centre"]
Row = Sequence[str]
Shape = tuple[int, int]

BOX = ("x", "y", "width", "height")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
MAX_COORDINATE = 1_000_000
# The first form that a sheet has is used, so next to corner columns, `width` and `height` are the
# image's.
LAYOUTS: tuple[tuple[Form, tuple[str, ...]], ...] = (
    ("size", BOX),
    ("corners", CORNERS),
    ("corners", ("x1", "y1", "x2", "y2")),
    ("corners", ("x0", "y0", "x1", "y1")),
    ("corners", ("left", "top", "right", "bottom")),
    ("corners", ("x", "y", "x2", "y2")),
    *(
        ("size", (*corner, "width", "height"))
        for corner in (("xmin", "ymin"), ("x0", "y0"), ("x1", "y1"), ("left", "top"))
    ),
    ("centre", ("cx", "cy", "width", "height")),
)
PREFIX = re.compile(r"^(?:boundingbox|bbox|box|roi)(?=.)")
SPELLINGS = {"w": "width", "h": "height"}
SPELLINGS |= dict.fromkeys(("bbox", "bboxes", "boxes", "boundingbox"), "box")
SPELLINGS |= {
    spelling.format(axis): name.format(axis)
    for axis in "xy"
    for name, spellings in {
        "{}min": ("min{}", "{}tl"),
        "{}max": ("max{}", "{}br"),
        "c{}": ("{}c", "{}center", "{}centre", "center{}", "centre{}"),
    }.items()
    for spelling in spellings
}
MEASURED_ROWS = 200
OVERHANG = 2  # pixels by which a drawn box may pass the image's edge


@dataclass
class BoxColumns:
    form: Form
    indices: list[int]  # of four columns, or of one that holds four numbers

    def read(self, row: Row) -> Box | None:
        cells = ["" if is_missing(row[index]) else row[index] for index in self.indices]
        return parse_box(cells if len(cells) > 1 else _split(cells[0]), self.form)


def find_box_columns(
    sheet: str,
    header: Row,
    rows: Sequence[Row],
    reading: Reading,
    shape_of: Callable[[Row], Shape | None],
) -> BoxColumns | None:
    if any(map(reading.ignores, BOX_ROLES)):
        return None
    named = _named_columns(sheet, header, reading)

    def index_of(name: str) -> int:
        first, *others = named[name]
        if others:
            raise DataError(
                f"{sheet}: {header[first]!r} and {header[others[0]]!r} could each be `{name}`: "
                f"rename one, or choose with --column {name}=NAME"
            )
        return first

    layouts = [*LAYOUTS, ("size", ("xywh",)), ("corners", ("xyxy",)), ("size", ("box",))]
    layouts.sort(key=lambda layout: -len(reading.columns.keys() & set(layout[1])))
    for form, names in layouts:
        if not named.keys() >= set(names):
            continue
        indices = list(map(index_of, names))
        if names != ("box",):
            return BoxColumns(form, indices)
        if any(len(re.findall(r"\d+", row[indices[0]])) > 2 for row in rows):  # not yes, no or ids
            return BoxColumns(_form_of(sheet, header, indices[0], rows, shape_of), indices)
    for form, names in LAYOUTS:
        # Alone, x1 and y1 may be any measurements, and a centre is a point.
        enough = 1 if names == BOX else 2 if names == CORNERS else 3
        begun = form != "centre" and named.keys() & set(names[:2])
        missing = [name for name in names if name not in named]
        if begun and len(names) - len(missing) >= enough and (form == "corners" or names == BOX):
            raise DataError(f"{sheet} has part of a box: add the column(s) {', '.join(missing)}")
    return None


def _named_columns(sheet: str, header: Row, reading: Reading) -> dict[str, list[int]]:
    keys = [column_key(name) for name in header]
    plain: dict[str, list[int]] = {}
    prefixed: dict[str, list[int]] = {}
    for index, key in enumerate(keys):
        name = key if key in SPELLINGS else PREFIX.sub("", key)
        (plain if name == key else prefixed).setdefault(SPELLINGS.get(name, name), []).append(index)
    # Beside x and y, `roi_width` is another measurement. Beside `box_x`, `width` is the image's.
    named = prefixed | plain if "x" in plain and "x" not in prefixed else plain | prefixed
    for role in reading.columns.keys() & set(BOX_ROLES):
        own = reading.columns[role]
        if column_key(own) in keys:
            named[role] = [keys.index(column_key(own))]
        elif role not in named:
            raise DataError(f"{sheet} has no column {own!r}: {suggestion(own, header)}")
    return named


def _split(cell: str) -> list[str]:
    inside = cell.strip(" []()")
    return re.split(r"\s*;\s*" if ";" in inside else r"[,\s]+", inside)


def _form_of(
    sheet: str,
    header: Row,
    index: int,
    rows: Sequence[Row],
    shape_of: Callable[[Row], Shape | None],
) -> Form:
    """Infer a `bbox` column's form from its numbers: it may be x, y, width, height or two corners."""
    boxes = []
    for row in rows:
        try:
            if box := BoxColumns("size", [index]).read(row):
                boxes.append((box, row))
        except DataError:
            continue  # the error is reported when the row is read
    not_corners = sum(box.width <= box.x or box.height <= box.y for box, _ in boxes)
    if 2 * not_corners >= len(boxes):
        return "size"
    overhangs = (
        max(box.y + box.height - shape[0], box.x + box.width - shape[1])
        for box, row in boxes[:MEASURED_ROWS]
        if (shape := shape_of(row))
    )
    not_sizes = any(overhang > OVERHANG for overhang in overhangs)
    if bool(not_corners) != not_sizes:
        return "corners" if not_sizes else "size"
    name = shlex.quote(header[index])
    raise DataError(
        f"{sheet}: {header[index]!r} could hold x, y, width, height or two corners: say which with "
        f"--column xywh={name} or --column xyxy={name} (in a study, set data.columns)"
    )


def parse_click(text: str) -> tuple[int, int] | None:
    if not text.strip():
        return None
    if not (
        found := re.fullmatch(r"[\s(\[]*(\d{1,6})(?:\.\d*)?[,; ]+(\d{1,6})(?:\.\d*)?[\s)\]]*", text)
    ):
        raise DataError(f"`click` is {text[:40]!r}: write x,y in pixels, such as 120,85")
    return int(found[1]), int(found[2])


def parse_box(cells: list[str], form: Form = "size") -> Box | None:
    if not any(cells):
        return None
    names = CORNERS if form == "corners" else BOX
    if len(cells) != len(names):
        raise DataError(f"a box is four numbers: write {', '.join(names)}")
    unclear = [cell for cell in cells if re.fullmatch(r"[1-9][.,]\d{3}", cell)]
    # Decimals elsewhere in the box resolve the ambiguity.
    if unclear and all(cell in unclear or cell.lstrip("-").isdecimal() for cell in cells):
        raise DataError(f"its box has {unclear[0]!r}, thousands or decimals: write a whole number")
    x, y, width, height = (number(cell, name) for name, cell in zip(names, cells, strict=True))
    if form == "corners":
        x, y, width, height = min(x, width), min(y, height), abs(width - x), abs(height - y)
    elif form == "centre":
        x, y = x - width / 2, y - height / 2
    return None if width == height == 0 else pixel_box(x, y, width, height)


def pixel_box(x: float, y: float, width: float, height: float) -> Box:
    if min(width, height) < 1 or not all(abs(n) <= MAX_COORDINATE for n in (x, y, width, height)):
        raise DataError(f"its box is {width:g} x {height:g} at {x:g}, {y:g}: give it in pixels")
    return Box(round(x), round(y), round(width), round(height))


def box_round(xs: Sequence[float], ys: Sequence[float]) -> Box:
    return pixel_box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
