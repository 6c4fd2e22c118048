"""Clinical variables: the columns that a study names as inputs, as numbers or categories."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, Self

from lesionboard.data.case import Entry
from lesionboard.data.labels import label_key
from lesionboard.data.table import column_key, from_text, is_missing, number, tidy
from lesionboard.errors import DataError, suggestion

Kind = Literal["number", "category"]
Value = float | str
NOT_RECORDED = {"not available", "not recorded", "not known", "unknown", "missing", "."}
# These are findings in a column of categories, such as symptoms or a receptor's status.
FINDINGS = {"none", "-", "--"}
THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
THOUSANDS_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")


@dataclass(frozen=True)
class Facts:
    """What a model may be told besides an image and its region."""

    view: str = ""
    cells: Mapping[str, str] = field(default_factory=dict)  # by column

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls(view_key(entry.view, entry.phase), entry.attributes)

    def cell(self, name: str) -> str:
        return self.cells.get(matching(name, tuple(self.cells)) or name, "")

    def values(self, kinds: Mapping[str, Kind]) -> dict[str, Value]:
        """Those that are not missing."""
        found = {name: value_of(self.cell(name), name, kind) for name, kind in kinds.items()}
        return {name: value for name, value in found.items() if value is not None}


@lru_cache(maxsize=4096)
def matching(name: str, columns: tuple[str, ...]) -> str | None:
    """The column of that name. Case and punctuation count only to tell `ER` from `ER %`."""
    for spelling in (str, str.casefold, column_key):
        found = [column for column in columns if spelling(column) == spelling(name)]
        if len(found) > 1:
            raise DataError(f"{found[0]!r} and {found[1]!r} could each be {name!r}: rename one")
        if found:
            return found[0]
    return None


def view_key(view: str | None, phase: str | int | None = None) -> str:
    """A phase is a view too."""
    phase = "" if phase is None else str(phase)
    return label_key(view or (f"phase {phase}" if phase.isdecimal() else phase))


def is_unrecorded(cell: str) -> bool:
    return is_missing(cell) or cell.casefold() in NOT_RECORDED


def value_of(cell: str, name: str, kind: Kind) -> Value | None:
    cell = from_text(cell)
    if kind == "category":
        return None if is_unrecorded(cell) and cell.casefold() not in FINDINGS else label_key(cell)
    if THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise DataError(
            f"`{name}` is {cell!r}: write {cell.replace(',', '')} or {cell.replace(',', '.')}"
        )
    return None if is_unrecorded(cell) else number(cell, name)


def settle_separators(entries: Sequence[Entry]) -> None:
    """Where some cell's comma can only be decimal, `1,250` is a fraction and `1.250` is not."""
    for name in entries[0].columns if entries else ():
        cells = {entry.columns[name] for entry in entries}
        unclear = set(filter(THOUSANDS_OR_DECIMALS.fullmatch, cells))
        if set(filter(DECIMAL_COMMA.fullmatch, cells)) <= unclear:
            continue
        pointed = {cell for cell in cells if re.search(r"\d\.\d", cell)}
        if all(map(THOUSANDS_POINTS.fullmatch, pointed)):
            unclear |= pointed
        for entry in entries:
            if (cell := entry.columns[name]) in unclear:
                entry.columns[name] = cell.replace(".", "").replace(",", ".")


def given_cells(given: Mapping[str, Any] | None, known: Iterable[str]) -> dict[str, str]:
    """Values that a caller gave by name, as a sheet would hold them."""
    names, cells = tuple(known), {}
    for name, value in (given or {}).items():
        if (own := matching(name, names)) is None:
            remedy = suggestion(name, names) if names else "it has none, so leave them out"
            raise DataError(f"the model has no clinical variable {name!r}: {remedy}")
        absent = value is None or (isinstance(value, float) and math.isnan(value))
        cells[own] = "" if absent else tidy(str(value))
    return cells


def absent_columns(entries: Sequence[Entry], names: Iterable[str]) -> list[str]:
    present = set(map(column_key, {name for entry in entries for name in entry.attributes}))
    return [name for name in names if column_key(name) not in present]


def absence_note(entries: Sequence[Entry], names: Iterable[str], what: str) -> str | None:
    if not (absent := absent_columns(entries, names)):
        return None
    listed = " or ".join(map(repr, absent))
    return f"{what} gives no {listed}, which the model reads: such a value counts as missing."
