"""Every case with the final model's honest prediction, as one CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lesionboard.data.case import Case
from lesionboard.data.table import write_table
from lesionboard.ensemble.records import Findings

CASE_TABLE = "case-predictions.csv"
NOT_SCORED = "it leaks, lacks a region, or has a label that the model does not know"


def write_case_table(
    path: Path, cases: Sequence[Case], places: Sequence[dict[str, Any]], findings: Findings
) -> None:
    """`places` has each case's `part`, its `fold`, and why it is `left_out`."""
    answers: list[dict[str, Any]] = [{} for _ in cases]
    for own in findings.ways.values() or [findings]:
        for assessment in own.assessments.values():
            for row, case in enumerate(assessment.cases):
                # A case's first way has the plain names, and its second a prefix.
                lead = f"{own.way}_" if answers[case] else ""
                answers[case] |= {"way": own.way} if own.way and not lead else {}
                answers[case] |= {
                    lead + name: cells[row] for name, cells in assessment.answers.items()
                }
    rows = [
        {"image": case.image, "data_set": case.dataset, "patient": case.patient}
        | {"lesion": case.lesion, "label": case.label, "part": None, "fold": None}
        | {"left_out": None if answer else NOT_SCORED}
        | place
        | answer
        for case, place, answer in zip(cases, places, answers, strict=True)
    ]
    ours = list(dict.fromkeys(name for row in rows for name in row))
    theirs = list(dict.fromkeys(name for case in cases for name in case.attributes))
    header = [*ours, *(f"sheet_{name}" if name in ours else name for name in theirs)]
    pairs = zip(rows, cases, strict=True)
    write_table(
        path, header, ([*map(r.get, ours), *map(c.attributes.get, theirs)] for r, c in pairs)
    )
