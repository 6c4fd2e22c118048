"""The data files that a MetaImage (.mhd) or NRRD (.nhdr) header names."""

import os
import posixpath
import re
from pathlib import Path, PureWindowsPath

from lesionboard.errors import DataError

HEADER_SUFFIXES = (".mhd", ".nhdr")
MAX_HEADER_BYTES = 1_000_000
MAX_FILES = 100_000
DATA_FILE = re.compile(r"^\s*(?:ElementDataFile\s*=|data ?file:)(.*)", re.IGNORECASE | re.MULTILINE)
NUMBERED = re.compile(r"([^%]*%\d?\d?d[^%]*?)\s+(\d+)\s+(\d+)\s+(-?[1-9]\d*)(?:\s+\d+)?")


def with_data_files(place: str, path: Path) -> dict[str, Path]:
    """A file and, if it is a header, its data files, each by its place in a copy of the set."""
    files = {place: path}
    for name in _named_by(path) if path.suffix.lower() in HEADER_SUFFIXES else ():
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(place), name))
        if PureWindowsPath(name).anchor or beside.startswith("../"):
            raise DataError(
                f"its data file ({name}) lies outside the data set: put it beside {path.name}, "
                "and correct that header"
            )
        if not os.path.isfile(path.parent / name):
            raise DataError(f"{name}, the data of {path.name}, does not exist: put it beside it")
        files[beside] = path.parent / name
    return files


def _named_by(header: Path) -> list[str]:
    with header.open(encoding="utf-8", errors="surrogateescape") as file:
        text = file.read(MAX_HEADER_BYTES)
    field = DATA_FILE.search(text)
    if not field or (value := field[1].strip()).upper() in ("", "LOCAL"):
        return []
    if value.split()[0] == "LIST":
        return [line.strip() for line in text[field.end() :].splitlines() if line.strip()]
    if numbered := NUMBERED.fullmatch(value):
        first, last, step = map(int, numbered.groups()[1:])
        numbers = range(first, last + (1 if step > 0 else -1), step)
        return [numbered[1] % number for number in numbers[:MAX_FILES]]
    return [value]
