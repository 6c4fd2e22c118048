"""The table of a cohort's characteristics."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.clinical import Facts, value_of
from lesionboard.data.clinical_checks import kinds_of
from lesionboard.data.table import column_key
from lesionboard.errors import DataError
from lesionboard.evaluation.subgroups import FEWEST_PATIENTS, MAX_GROUPS, OTHER, subgroups_of
from lesionboard.report.tables import ReportTable

# For each part of the data, its distinct pairs of a patient and a value.
Values = list[set[tuple[str, Any]]]


def characteristics(parts: Mapping[str, Sequence[Case]], named: Sequence[str]) -> ReportTable:
    """Of the `named` columns, and the others that could be subgroups."""
    every = [case for cases in parts.values() for case in cases]
    people = np.array([case.person for case in every])
    counted = "patients" if all(case.patient for case in every) else "patients, or cases with no id"
    sizes = [len({case.person for case in cases}) for cases in parts.values()]
    rows: list[list[Any]] = [["cases", "", *(str(len(cases)) for cases in parts.values())]]
    rows.append([counted, "", *map(str, sizes)])
    labels = [{(case.person, case.label) for case in cases} for cases in parts.values()]
    rows += _counts("class", labels, sizes, fewest=1)
    facts = [[(case.person, Facts.of(case)) for case in cases] for cases in parts.values()]
    headers = {name.casefold(): name for case in every for name in case.attributes}
    for name in headers.values():
        cells = np.array([own.cell(name) for part in facts for _, own in part])
        if column_key(name) not in map(column_key, named) and not subgroups_of(name, cells, people):
            continue
        numeric = kinds_of(every, [name])[name] == "number" and len(set(cells)) > MAX_GROUPS
        values = [
            {(person, _value(own.cell(name), numeric)) for person, own in part} for part in facts
        ]
        # A value in any of a patient's rows counts.
        known = [{pair for pair in part if pair[1] is not None} for part in values]
        rows += _spread(name, known) if numeric else _counts(name, known, sizes, FEWEST_PATIENTS)
        missing = [
            n - len({person for person, _ in part}) for n, part in zip(sizes, known, strict=True)
        ]
        if any(missing):
            rows.append([name, "missing", *map(_share, missing, sizes, strict=True)])
    return ReportTable("cohort", ["", "", *parts], rows)


def _value(cell: str, numeric: bool) -> Any:
    with suppress(DataError):
        return value_of(cell, "", "number" if numeric else "category")
    return None


def _share(count: int, total: int) -> str:
    return f"{count} ({count / total:.0%})"


def _spread(name: str, values: Values) -> list[list[str]]:
    def described(pairs: set[tuple[str, Any]]) -> str:
        numbers = [value for _, value in pairs]
        return "{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(numbers, [0.5, 0.25, 0.75]))

    return [[name, "median (quartiles)", *(described(part) if part else "" for part in values)]]


def _counts(name: str, values: Values, sizes: list[int], fewest: int) -> Iterator[list[str]]:
    totals = Counter(value for part in values for _, value in part)
    most = None if fewest == 1 else MAX_GROUPS
    shown = sorted(value for value, count in totals.most_common(most) if count >= fewest)
    pooled = [{(person, v if v in shown else OTHER) for person, v in part} for part in values]
    counts = [Counter(value for _, value in part) for part in pooled]
    for level in shown + [OTHER] * (len(shown) < len(totals)):
        yield [name, level, *(_share(own[level], n) for own, n in zip(counts, sizes, strict=True))]
