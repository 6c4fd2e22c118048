"""Choosing a sheet's patient column, and warning when another column may be the right one."""

import shlex
from collections.abc import Iterator, Sequence

from lesionboard.data.case import Entry
from lesionboard.data.listing import Problem
from lesionboard.data.people import is_placeholder
from lesionboard.data.readers.patient_columns import (
    USUAL,
    is_name_header,
    is_patient_header,
    joins,
    looks_like_ids,
    patient_columns,
)
from lesionboard.data.reading import Reading
from lesionboard.data.table import column_key
from lesionboard.errors import DataError


def choose_patient_column(
    sheet: str, header: Sequence[str], rows: Sequence[Sequence[str]], reading: Reading
) -> int | None:
    found, keys = patient_columns(header), [column_key(name) for name in header]
    if found and keys[found[0]] in USUAL:
        if keys.count(keys[found[0]]) > 1:
            raise DataError(
                f"{sheet}: {header[found[0]]!r} and {header[found[1]]!r} could each be `patient`: "
                "rename one"
            )
        return found[0]
    if reading.patient_pattern or reading.no_patient_column:
        return None
    # De-identified sheets often keep the columns that were wiped.
    found = [index for index in found if not all(is_placeholder(row[index]) for row in rows)]
    complete = [index for index in found if all(row[index] for row in rows)]
    return next(iter(complete or found), None)


def review_other_columns(
    sheet: str, entries: Sequence[Entry], reading: Reading
) -> Iterator[Problem]:
    """Stops where a column may be the missing patient id. Reports known ones that are not used."""
    if not entries:
        return
    has_patients = any(entry.patient for entry in entries)
    units = [(entry.patient or entry.lesion or entry.image).casefold() for entry in entries]
    labels = [entry.label or "" for entry in entries]
    for name in entries[0].columns:
        known = is_patient_header(name)
        if has_patients and (not known or is_name_header(name)):  # people may share a name
            continue
        values = ["" if is_placeholder(e.columns[name]) else e.columns[name] for e in entries]
        if not joins(values, units):
            continue
        remedy = f"--column patient={shlex.quote(name)}"
        if known:
            yield Problem(
                "unused_patient_ids",
                f"Column {name!r} of {sheet} joins cases that the split may part: if it holds the "
                f"patients' ids, use {remedy}",
            )
        elif not reading.no_patient_column and looks_like_ids(name, values, labels):
            raise DataError(
                f"{sheet} has no `patient` column, and {name!r} looks like a person's id: use "
                f"{remedy} if it is, or --column patient=none if no column is (in a study, set "
                "data.columns.patient)"
            )
