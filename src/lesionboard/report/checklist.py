"""What CLAIM (2024) and TRIPOD+AI (2024) ask of a paper, and how much of it this run supplies."""

import csv
from collections.abc import Collection
from pathlib import Path

from lesionboard.report.tables import ReportTable

# An item may need a table or a fact of the run. Without it, the authors get the text `otherwise`.
ITEMS = Path(__file__).with_suffix(".csv")


def checklist(present: Collection[str]) -> ReportTable:
    rows = []
    for item in csv.DictReader(ITEMS.read_text("utf-8").splitlines()):
        met = not item["needs"] or item["needs"] in present
        advice = [item["supplied"], item["authors"]] if met else ["", item["otherwise"]]
        rows.append([item["topic"], item["claim"], item["tripod"], *advice])
    header = ["", "CLAIM", "TRIPOD+AI", "this run supplies", "the authors must add"]
    return ReportTable("checklist", header, rows)
