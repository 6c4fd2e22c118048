"""CSV, TSV and xlsx as people save them, as rows of text."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from lesionboard.errors import DataError, LimitError

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_BYTES = 500_000_000
HEADER_WITHIN = 30  # rows
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MISSING = {
    "n/a",
    "#n/a",
    "na",
    "n.a.",
    "<na>",
    "nan",
    "null",
    "none",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
}


class NoHeaderError(DataError):
    """A table has none of the columns that were looked for."""


@dataclass
class Table:
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]  # row number, and one cell for each column


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def column_key(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` are one name."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold())


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """Map labels that differ only in letter case to one of them: lower case, else the commonest."""
    counts = Counter(labels)
    chosen: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (not label.islower(), -counts[label], label)):
        chosen.setdefault(label.casefold(), label)
    return {label: chosen[label.casefold()] for label in counts}


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or is what people and programs write for empty."""
    return not cell or cell.casefold() in MISSING


def plain_number(text: str) -> str:
    """`2.0` as `2`: a column with gaps is often saved as decimals. Other text is unchanged."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def number(text: str, column: str) -> float:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise DataError(f"`{column}` is {text!r}: write a plain number")
    return value


def read_table(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    """The rows under the first row whose column keys satisfy `is_header`."""
    if not path.is_file():
        raise DataError(f"{path} does not exist: check the path")
    _check_size(path, path.stat().st_size)
    try:
        for rows in _worksheets(path) if path.suffix.lower() == ".xlsx" else _dialects(path):
            numbered = enumerate(rows, 1)
            for _, header in islice(numbered, HEADER_WITHIN):
                if is_header({column_key(cell) for cell in header}):
                    return Table([tidy(cell) for cell in header], _body(path, header, numbered))
    except csv.Error as error:
        raise DataError(f"{path.name} is not a table ({error}): save it as CSV or xlsx") from error
    raise NoHeaderError(f"{path.name} has no header with {wanted}")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{path.name} is past the limit of {MAX_BYTES:,} bytes: split it")


def _body(
    path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    header = [cell.strip() for cell in header]
    try:
        for row, cells in rows:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise DataError(
                    f"{path.name} row {row} has more cells than the header: "
                    "put quotes round any cell that holds the separator"
                )
            if any(cells) and cells != header:
                yield row, (cells + [""] * len(header))[: len(header)]
    except csv.Error as error:
        raise DataError(f"{path.name} is not a table ({error}): check its quotes") from error


def _dialects(path: Path) -> Iterator[Iterator[list[str]]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path.name} is not UTF-8: save it as 'CSV UTF-8' or xlsx") from error
    for delimiter in ",;\t|":
        yield csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _worksheets(path: Path) -> Iterator[Iterator[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise DataError(f"{path.name} is not an xlsx workbook: save it again") from error
    for sheet in workbook.worksheets:
        for merged in list(sheet.merged_cells.ranges):
            first = sheet.cell(merged.min_row, merged.min_col)
            sheet.unmerge_cells(str(merged))
            for row in range(merged.min_row + 1, merged.max_row + 1):
                sheet.cell(row, merged.min_col, first.value).number_format = first.number_format
        yield ([_as_shown(cell) for cell in row] for row in sheet.iter_rows())


def _as_shown(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and value == int(value):
        padded = re.fullmatch("0+", cell.number_format)  # 7 shown as 007
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else str(value)


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running users' text as a formula."""
    formula = isinstance(cell, str) and cell.startswith(FORMULA_STARTS)
    return f"'{cell}" if formula and not re.fullmatch(r"-[\d.]+", cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)
