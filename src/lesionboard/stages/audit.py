"""Finds duplicates, leaks and shortcuts."""

from pathlib import Path

from lesionboard.console import say
from lesionboard.data.audit import audit
from lesionboard.data.copies.duplicates import picture_groups
from lesionboard.study.outputs import Audited, Study


def run(root: Path) -> None:
    study = Study(root)
    cases = study.cases
    pictures = picture_groups(cases.internal + cases.external)
    found = audit(cases.internal, pictures, cases.problems, cases.external)
    study.write("audit.json", Audited(found, pictures.tolist()))
    for problem in found.problems:
        say(f"Audit: {problem.message}.")
