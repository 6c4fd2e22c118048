"""Whether the columns in `data.clinical` can be inputs, and of which kind."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from lesionboard.data.case import Case
from lesionboard.data.clinical import Facts, Kind, absent_columns, is_unrecorded, value_of
from lesionboard.data.listing import raise_fatal, unusable
from lesionboard.data.shortcuts import accuracy_from_column
from lesionboard.data.table import number
from lesionboard.errors import DataError, ParamsError, suggestion

FEWEST_PATIENTS = 5  # with a category; a rarer one could single a person out
MOST_GRADES = 12  # distinct numbers in a column that may hold text too, such as 3, 4a, 4b, 5
GRADE = re.compile(r"[<>≤≥]=? ?\d\d?|\d\d? ?[A-Da-d+]")
# Balanced accuracy from the column alone. A measurement may rightly come closer than a category.
LEAK = {"category": 0.92, "number": 0.96}


def kinds_of(training: Sequence[Case], names: Sequence[str]) -> dict[str, Kind]:
    """Told from the training cases' cells. No label is read."""
    for name in absent_columns(training, names):
        others = {own for case in training for own in case.attributes}
        remedy = suggestion(name, others) if others else "add it to the sheet"
        raise ParamsError(
            f"data.clinical: {name!r} is no column of the training data, or it holds the label, "
            f"a file or an id: {remedy}"
        )
    facts = list(map(Facts.of, training))
    return {name: _kind([own.cell(name) for own in facts]) for name in names}


def _kind(cells: Sequence[str]) -> Kind:
    recorded, numbers = {cell for cell in cells if not is_unrecorded(cell)}, {}
    for cell in recorded:
        with suppress(DataError):
            numbers[cell] = number(cell, "")
    distinct, texts = len(set(numbers.values())), recorded - numbers.keys()
    if distinct > MOST_GRADES:
        return "number"
    # A stray word among numbers is a slip, which reading them as numbers will name.
    graded = texts and all(map(GRADE.fullmatch, texts))
    return "number" if distinct > max(2, len(texts)) and not graded else "category"


def check_clinical(training: Sequence[Case], every: Sequence[Case], names: Sequence[str]) -> None:
    if not names:
        return
    kinds, problems = kinds_of(training, names), []
    for case in every:
        try:
            Facts.of(case).values(kinds)
        except DataError as error:
            problems.append(unusable(case.image, error))
    raise_fatal(problems)
    facts = list(map(Facts.of, training))
    for name, kind in kinds.items():
        values = [value_of(own.cell(name), name, kind) for own in facts]
        cells = ["" if value is None else str(value) for value in values]
        if kind == "category":
            _check_categories(name, cells, training)
        score = accuracy_from_column(cells, training)
        if score >= LEAK["category" if len(set(cells)) <= MOST_GRADES else kind]:
            raise DataError(
                f"The column {name!r} nearly equals the label (balanced accuracy {score:.2f} by "
                "itself), so it is likely a leak, known only after the diagnosis: remove it from "
                "data.clinical"
            )


def _check_categories(name: str, cells: list[str], cases: Sequence[Case]) -> None:
    pairs = {(cell, case.person) for cell, case in zip(cells, cases, strict=True) if cell}
    patients = Counter(cell for cell, _ in pairs)
    if 2 * sum(count for count in patients.values() if count >= FEWEST_PATIENTS) <= len(pairs):
        held = "ids, free text or numbers with units" if pairs else "no value"
        raise DataError(
            f"The column {name!r} seems to hold {held}: write plain numbers, or categories that "
            f"{FEWEST_PATIENTS} or more patients share, or remove it from data.clinical"
        )
