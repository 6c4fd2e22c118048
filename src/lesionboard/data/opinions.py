"""Readers' scores and diagnoses, which are compared with the model and never reach it."""

import re
from collections.abc import Mapping, Sequence

from lesionboard.data.case import Entry, Opinion
from lesionboard.data.clinical import absent_columns, is_unrecorded, matching
from lesionboard.data.labels import label_key
from lesionboard.data.reading import Reading
from lesionboard.data.table import column_key, plain_number
from lesionboard.errors import DataError, ParamsError, suggestion

SCORE = re.compile(
    r"(?P<system>[a-z]{0,3}[ -]?rads|lr|tr)?[ :-]*?"
    r"(?:(?P<number>(?<![a-z])-?\d+(?:[.,]\d+)?|\d+) ?(?P<letter>[abc%])?|(?P<name>m|tiv|nc))"
)
# A plain 4 ranks with 4b.
LETTERS = {"a": -0.25, "c": 0.25}
LIVER_CATEGORIES = {"m": 5.0, "tiv": 5.0, "nc": None}
# Incomplete, and already proven by biopsy.
NO_RANK_IN_BIRADS = (0, 6)


def read_opinions(entries: Sequence[Entry], reading: Reading, written: set[str]) -> None:
    """`written` are the labels as the sheet has them."""
    classes = {*written, *reading.labels, *filter(None, reading.labels.values())}
    known = set(map(label_key, classes))
    headers = tuple(entries[0].columns) if entries else ()
    for reader in reading.readers:
        header = matching(reader, headers)
        read = [e for e in entries if header and not is_unrecorded(e.columns[header])]
        cells = {entry.columns[header or ""] for entry in read}
        if known >= set(map(label_key, cells)):
            opinions: Mapping[str, Opinion | None] = {
                cell: _diagnosis(cell, reading) for cell in cells
            }
        else:
            opinions = _scores(reader, cells, known)
        for entry in read:
            if opinion := opinions[entry.columns[header or ""]]:
                entry.opinions[reader] = opinion


def check_readers(entries: Sequence[Entry], readers: Sequence[str]) -> None:
    for name in absent_columns(entries, readers):
        others = {own for entry in entries for own in entry.columns}
        remedy = suggestion(name, others) if others else "add it to the sheet"
        raise ParamsError(f"The reader {name!r} is no column of the data: {remedy}")


def _diagnosis(cell: str, reading: Reading) -> Opinion:
    return Opinion(label_key(reading.class_of(cell) or cell), None)


def _scores(reader: str, cells: set[str], classes: set[str]) -> dict[str, Opinion | None]:
    parsed = {cell: match for cell in cells if (match := SCORE.fullmatch(cell.casefold()))}
    if strange := sorted(
        cells - parsed.keys(), key=lambda cell: (label_key(cell) in classes, cell)
    ):
        raise DataError(
            f"The reader's column {reader!r} holds {strange[0]!r}: write scores such as 3 or 4a in "
            f"every row, or else classes ({', '.join(sorted(classes))}), or leave the cell empty"
        )
    birads = re.search("rads|assessment", column_key(reader)) or any(
        match["system"] or match["letter"] in ("a", "b", "c") for match in parsed.values()
    )

    def opinion(match: re.Match[str]) -> Opinion | None:
        if name := match["name"]:
            rank = LIVER_CATEGORIES[name]
            return None if rank is None else Opinion(name.upper(), rank)
        grade, letter = float(match["number"].replace(",", ".")), match["letter"] or ""
        if birads and grade in NO_RANK_IN_BIRADS:
            return None
        return Opinion(plain_number(match["number"]) + letter, grade + LETTERS.get(letter, 0))

    return {cell: opinion(match) for cell, match in parsed.items()}
