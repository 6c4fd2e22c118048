"""Label sheets."""

import re
from pathlib import Path
from typing import Any

from lesionboard.data.case import Box, Entry
from lesionboard.data.listing import ROLES, SPLITS, Listing, Reading, unusable
from lesionboard.data.locate import Locator
from lesionboard.data.sheet_patients import choose_patient_column, review_other_columns
from lesionboard.data.table import column_key, from_text, number, read_table, tidy
from lesionboard.errors import DataError, suggestion

ALIASES = {
    "image": ("imagefilename", "imagefile", "imagepath", "imagename", "filename", "filepath", "file", "path"),
    "label": ("class", "classification", "classname"),
    "lesion": ("lesionid",),
    "mask": ("maskfilename", "maskfile", "maskpath", "masks", "masktumorfilename"),
}  # fmt: skip
IMAGE_KEYS = {"image", *ALIASES["image"]}
BOX = ("x", "y", "width", "height")
MAX_COORDINATE = 1_000_000


def read_sheet(path: Path, reading: Reading, labelled: bool) -> Listing:
    image_keys = IMAGE_KEYS | {column_key(reading.columns.get("image", "image"))}
    table = read_table(
        path,
        lambda keys: bool(keys & image_keys),
        "an `image` column: add one, or name yours with --column image=NAME",
    )
    mapped = dict(reading.columns)
    if reading.no_patient_column:
        del mapped["patient"]
    roles, rows = _find_roles(path, table.header, mapped, labelled), list(table.rows)
    if "patient" not in roles:
        free = ["" if i in roles.values() else name for i, name in enumerate(table.header)]
        column = choose_patient_column(path.name, free, [cells for _, cells in rows], reading)
        roles |= {} if column is None else {"patient": column}
    names = {role: table.header[index] for role, index in roles.items()}
    others = [i for i, name in enumerate(table.header) if name and i not in roles.values()]
    locator = Locator(path.parent)
    listing = Listing()
    for row, cells in rows:
        given = {role: from_text(cells[index]) for role, index in roles.items()}
        try:
            entry = _entry(given, names, locator, labelled)
        except DataError as error:
            problem = unusable(given["image"], error)
            problem.message = f"{path.name} row {row}, {problem.message}"
            listing.problems.append(problem)
        else:
            entry.columns = {table.header[index]: tidy(cells[index]) for index in others}
            listing.entries.append(entry)
    if labelled and not reading.patient_pattern:
        listing.problems += review_other_columns(path.name, listing.entries, reading)
    listing.files = locator.files | {path.name: path}
    return listing


def _find_roles(
    path: Path, header: list[str], mapped: dict[str, str], labelled: bool
) -> dict[str, int]:
    keys = [column_key(name) for name in header]
    roles = {}
    for role in ROLES:
        own = [column_key(mapped[role])] if role in mapped else []
        # A mapping holds for every sheet of a study, and some may use the usual name.
        for wanted in (own, [role], () if own else ALIASES.get(role, ())):
            found = [index for index, key in enumerate(keys) if key in wanted]
            if len(found) > 1:
                names = " and ".join(repr(header[index]) for index in found)
                raise DataError(
                    f"{path.name}: {names} could each be `{role}`: "
                    f"rename one, or choose with --column {role}=NAME"
                )
            if found:
                roles[role] = found[0]
                break
        if own and role not in roles:
            raise DataError(
                f"{path.name} has no column {mapped[role]!r}: {suggestion(mapped[role], header)}"
            )
    if labelled and "label" not in roles:
        raise DataError(
            f"{path.name} has no `label` column among {', '.join(header)}: "
            "name yours with --column label=NAME"
        )
    if not roles.keys() & {"x", "y"}:  # then they give the image's size, not a box
        roles = {role: index for role, index in roles.items() if role not in BOX}
    elif missing := [role for role in BOX if role not in roles]:
        raise DataError(f"{path.name} has part of a box: add the column(s) {', '.join(missing)}")
    return roles


def _entry(given: dict[str, str], names: dict[str, str], locator: Locator, labelled: bool) -> Entry:
    # A blank patient among filled ones may be the row above's, and would then leak.
    for role in ("image", "label", "patient") if labelled else ("image",):
        if given.get(role) == "":
            raise DataError(f"`{names[role]}` is empty: fill it in or remove the row")
    text: dict[str, Any] = {
        role: tidy(given.get(role, "")) or None for role in ("label", "patient", "lesion", "site")
    }
    split: Any = given.get("split", "").casefold() if labelled else ""
    if split and split not in SPLITS:
        raise DataError(f"`split` is {split!r}: write train, validation or test")
    return Entry(
        image=given["image"],
        path=locator.find(given["image"]),
        masks=_masks(given.get("mask", ""), locator),
        box=parse_box([given.get(role, "") for role in BOX]),
        split=SPLITS.get(split),  # type: ignore[arg-type]
        frame=_frame(given.get("frame", "")),
        spacing=parse_spacing(given.get("spacing", "")),
        **text,
    )


def _masks(cell: str, locator: Locator) -> tuple[str, ...]:
    names = [name.strip() for name in re.split("[;&|]", cell) if name.strip()]
    if len(names) > 1 and (locator.root / cell).is_file():
        names = [cell]
    return tuple(locator.find(name) for name in names)


def _frame(cell: str) -> int | None:
    if not cell:
        return None
    if not number(cell, "frame").is_integer():
        raise DataError(f"`frame` is {cell!r}: write a whole number, counting from 0")
    return int(number(cell, "frame"))


def parse_box(cells: list[str]) -> Box | None:
    if not any(cells):
        return None
    if len(cells) != len(BOX):
        raise DataError("a box is four numbers: write x, y, width, height")
    unclear = [cell for cell in cells if re.fullmatch(r"[1-9][.,]\d{3}", cell)]
    # Decimals elsewhere in the box settle it.
    if unclear and all(cell in unclear or cell.lstrip("-").isdecimal() for cell in cells):
        raise DataError(f"its box has {unclear[0]!r}, thousands or decimals: write a whole number")
    x, y, width, height = values = [number(c, role) for role, c in zip(BOX, cells, strict=True)]
    if width == height == 0:
        return None
    if min(width, height) < 1 or max(map(abs, values)) > MAX_COORDINATE:
        raise DataError(f"its box is {width:g} x {height:g} at {x:g}, {y:g}: give it in pixels")
    return Box(round(x), round(y), round(width), round(height))


def parse_spacing(cell: str) -> tuple[float, float] | None:
    """One number, or the spacing of rows and of columns as `0.5 x 0.7`."""
    if not cell:
        return None
    parts = re.split(r",\s+|[\sx×\\;]+", cell.casefold().removesuffix("mm").strip(" []()"))
    values = [number(part, "spacing") for part in parts]
    if len(values) > 2 or not all(1e-4 <= value <= 100 for value in values):
        raise DataError(f"`spacing` is {cell!r}: write millimetres a pixel, as 0.5 or 0.5 x 0.7")
    return values[0], values[-1]
