"""Which column of a sheet holds what. Boxes and patients have files of their own."""

import re
from collections.abc import Sequence

from lesionboard.data.reading import CELL_ROLES, Reading
from lesionboard.data.table import column_key, is_missing
from lesionboard.errors import DataError, suggestion

ALIASES = {
    "image": ("imagefilename", "imagefile", "imagepath", "imagename", "filename", "filepath", "file", "path"),
    "label": ("class", "classification", "classname"),
    "lesion": ("lesionid",),
    "mask": ("maskfilename", "maskfile", "maskpath", "masks", "masktumorfilename"),
}  # fmt: skip
# These may mean something else, so they count only where no other name does.
LOOSE_ALIASES = {
    "image": ("imageid", "imgid", "img", "imgname", "imgpath", "imgfile", "images"),
    "mask": (
        "segmentation", "segmentations", "segmentationpath", "segmentationfile",
        "segmentationfilename", "segmentationmask", "seg", "segpath", "maskname",
    ),
}  # fmt: skip
FILE_OR_OUTLINE = re.compile(r"[/\\\[{]|\.[A-Za-z]{3,5}$|\.gz$|\d \d+ \d")


def image_keys(reading: Reading, loosely: bool = True) -> set[str]:
    loose = LOOSE_ALIASES["image"] if loosely else ()
    return {"image", *ALIASES["image"], *loose, *map(column_key, reading.names_of("image"))}


def find_roles(
    sheet: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    reading: Reading,
    labelled: bool,
) -> dict[str, int]:
    keys = [column_key(name) for name in header]
    mapped = {role: name for role, name in reading.columns.items() if not reading.ignores(role)}
    roles = {}
    for role in CELL_ROLES:
        if reading.ignores(role) and role != "patient":
            continue
        own = [column_key(mapped[role])] if role in mapped else []
        loose = LOOSE_ALIASES.get(role, ())
        aliases = [] if own else [ALIASES.get(role, ()), loose]
        # A column mapping applies to all of a study's sheets, and some may use the usual name.
        for wanted in (own, [column_key(role)], *aliases):
            found = [index for index, key in enumerate(keys) if key in wanted]
            if role == "mask" and wanted is loose:  # not where it says `manual` or `yes`
                found = [index for index in found if _holds_masks([row[index] for row in rows])]
            if len(found) > 1:
                names = " and ".join(repr(header[index]) for index in found)
                raise DataError(
                    f"{sheet}: {names} could each be `{role}`: "
                    f"rename one, or choose with --column {role}=NAME"
                )
            if found:
                roles[role] = found[0]
                break
        if own and role not in roles:
            raise DataError(
                f"{sheet} has no column {mapped[role]!r}: {suggestion(mapped[role], header)}"
            )
    for role in ("image", "label") if labelled else ("image",):
        if role not in roles:
            raise DataError(
                f"{sheet} has no `{role}` column among {', '.join(header)}: "
                f"name yours with --column {role}=NAME"
            )
    return roles


def _holds_masks(cells: Sequence[str]) -> bool:
    return any(FILE_OR_OUTLINE.search(cell) for cell in cells if not is_missing(cell))
