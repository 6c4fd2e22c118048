"""Label sheets."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lesionboard.data.case import Entry
from lesionboard.data.clinical import settle_separators
from lesionboard.data.decode import open_stack
from lesionboard.data.listing import SPLITS, Listing, unusable
from lesionboard.data.readers.boxes import find_box_columns
from lesionboard.data.readers.boxes import parse_box as parse_box
from lesionboard.data.readers.locate import Locator
from lesionboard.data.readers.sheet_columns import find_roles, image_keys
from lesionboard.data.readers.sheet_patients import choose_patient_column, review_other_columns
from lesionboard.data.readers.unused_masks import needs_masks
from lesionboard.data.reading import Reading
from lesionboard.data.table import from_text, is_missing, number, plain_number, read_table, tidy
from lesionboard.errors import DataError

OUTLINE_IN_CELL = re.compile(r"[\[{(].*[\]})]|[\d.,\s]+\s[\d.,\s]+", re.DOTALL)


def read_sheet(path: Path, reading: Reading, labelled: bool) -> tuple[Listing, Reading]:
    """Read a label sheet. Also returns the reading options as they apply to this sheet."""
    wanted = image_keys(reading)
    table = read_table(
        path,
        lambda keys: bool(keys & wanted),
        "an `image` column: add one, or name yours with --column image=NAME",
    )
    header, numbered = table.header, list(table.rows)
    rows = [cells for _, cells in numbered]
    reading = reading.for_header(header)
    roles = find_roles(path.name, header, rows, reading, labelled)
    reading = reading.for_images([from_text(cells[roles["image"]]) for cells in rows])
    locator = Locator(path.parent)

    def shape_of(cells: Sequence[str]) -> tuple[int, int] | None:
        with suppress(DataError):
            return open_stack(Path(locator.find(from_text(cells[roles["image"]])))).shape
        return None

    try:
        box = find_box_columns(path.name, header, rows, reading, shape_of)
    except DataError:
        if reading.regions != "none":
            raise
        box = None
    taken = {*roles.values(), *(box.indices if box else ())}
    if "patient" not in roles:
        free = ["" if index in taken else name for index, name in enumerate(header)]
        column = choose_patient_column(path.name, free, rows, reading)
        roles |= {} if column is None else {"patient": column}
    names = {role: header[index] for role, index in roles.items()}
    taken = (taken | set(roles.values())) - {roles.get("view"), roles.get("phase")}  # subgroups too
    others = [index for index, name in enumerate(header) if name and index not in taken]
    listing = Listing()
    for row, cells in numbered:
        given = {role: from_text(cells[index]) for role, index in roles.items()}
        try:
            entry = _entry(given, names, locator, labelled)
            entry.box = box.read(cells) if box else None
            entry.masks = _masks(entry, given.get("mask"), locator, reading)
        except DataError as error:
            if labelled and reading.class_of(given["label"]) is None:
                listing.leave_out_label(given["label"])
            else:
                listing.problems.append(unusable(given["image"], error, f"{path.name} row {row}"))
        else:
            entry.columns = {header[index]: tidy(cells[index]) for index in others}
            listing.entries.append(entry)
    settle_separators(listing.entries)
    if labelled and not reading.patient_pattern:
        listing.problems += review_other_columns(path.name, listing.entries, reading)
    listing.files = locator.files | {path.name: path}
    return listing, reading


def _entry(given: dict[str, str], names: dict[str, str], locator: Locator, labelled: bool) -> Entry:
    # A blank patient cell may mean "as above", and treating it as a new patient would leak.
    for role in ("image", "label", "patient") if labelled else ("image",):
        if given.get(role) == "":
            raise DataError(f"`{names[role]}` is empty: fill it in or remove the row")

    def optional(role: str) -> str:
        cell = tidy(given.get(role, ""))
        initials = role == "site" and cell == "NA"
        return "" if is_missing(cell) and not initials else cell

    text: dict[str, Any] = {role: tidy(given.get(role, "")) for role in ("label", "patient")}
    text |= {role: optional(role) for role in ("lesion", "view", "site")}
    text |= {role: plain_number(optional(role)) for role in ("mask_label", "phase")}
    text = {role: value or None for role, value in text.items()}
    split = optional("split").casefold() if labelled else ""
    if split and split not in SPLITS:
        raise DataError(f"`split` is {split!r}: write train, validation or test")
    path = locator.find(given["image"])
    has_organ = labelled and optional("organ_mask")
    return Entry(
        image=given["image"],
        path=path,
        organ_mask=locator.find(given["organ_mask"], mask_of=path) if has_organ else None,
        split=SPLITS.get(split),  # type: ignore[arg-type]
        frame=_frame(optional("frame")),
        spacing=parse_spacing(optional("spacing")),
        **text,
    )


def _masks(entry: Entry, cell: str | None, locator: Locator, reading: Reading) -> tuple[str, ...]:
    """`cell` is None in a sheet with no mask column."""
    if cell is None:
        names = [] if reading.ignores("mask") else locator.paired_masks(entry.image, entry.path)
    elif is_missing(cell) or cell == "[]":
        names = []
    else:
        names = [name.strip() for name in re.split("[;&|]", cell) if name.strip()]
        if len(names) > 1 and os.path.isfile(locator.root / cell):
            names = [cell]
    try:
        if cell and names and OUTLINE_IN_CELL.fullmatch(cell):
            raise DataError(
                "its mask is an outline or a list, not the name of a file: save it as JSON or PNG "
                "and name that, or use --column mask=none"
            )
        return tuple(locator.find(name, mask_of=entry.path) for name in names)
    except DataError:
        if needs_masks(entry, names, reading.regions):
            raise
        return ()


def _frame(cell: str) -> int | None:
    if not cell:
        return None
    if not number(cell, "frame").is_integer():
        raise DataError(f"`frame` is {cell!r}: write a whole number, counting from 0")
    return int(number(cell, "frame"))


def parse_spacing(cell: str) -> tuple[float, float] | None:
    """One number, or the spacing of rows and of columns as `0.5 x 0.7`."""
    if not cell:
        return None
    parts = re.split(r",\s+|[\sx×\\;]+", cell.casefold().removesuffix("mm").strip(" []()"))
    values = [number(part, "spacing") for part in parts]
    if len(values) > 2 or not all(1e-4 <= value <= 100 for value in values):
        raise DataError(f"`spacing` is {cell!r}: write millimetres a pixel, as 0.5 or 0.5 x 0.7")
    return values[0], values[-1]
