"""Where each of a study's cases went, for the report."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from lesionboard.data.case import Case
from lesionboard.data.splits import LEFT_OUT, TEST
from lesionboard.ensemble.records import Findings
from lesionboard.report.flow import Flow, Stop
from lesionboard.report.tables import ReportTable, part_title
from lesionboard.study.outputs import Study

TRAINING = "training, in folds"


def places(study: Study) -> list[dict[str, Any]]:
    """For the internal cases, and then the external."""
    trained = set(study.plan.cases)

    def place(index: int, at: int) -> dict[str, Any]:
        if at == TEST:
            return {"part": "test"}
        if index in trained:
            return {"part": "out of fold", "fold": at}
        return {"left_out": "bridges two folds or sides" if at == LEFT_OUT else "no region"}

    internal = [place(*each) for each in enumerate(study.placed.places)]
    return internal + [{"part": "external"}] * len(study.cases.external)


def scored_sets(study: Study) -> dict[str, list[Case]]:
    parts = {TRAINING: study.training_cases}
    for part, flagged in study.held_out().items():
        if cases := [case for case, _ in flagged]:
            parts[part if part == "test" else f"external: {cases[0].dataset}"] = cases
    return parts


def _unused(study: Study) -> dict[str, list[Case]]:
    """The cases that were read, and are in no set, by cause."""
    unused = defaultdict(list)
    for case, place in zip(study.cases.internal, places(study), strict=False):
        if "left_out" in place:
            unused[place["left_out"]].append(case)
    return unused


def flow_diagram(study: Study, findings: Findings) -> Flow:
    def counted(cases: list[Case]) -> str:
        patients = len({case.person for case in cases if case.patient})
        return f"{len(cases):,} cases" + f" of {patients:,} patients" * all(
            c.patient for c in cases
        )

    read, unread = study.cases.internal + study.cases.external, study.cases.left_out
    listed = Stop([f"Listed: {len(read) + sum(unread.values()):,} cases"], unread)
    unused = {f"({cause})": len(cases) for cause, cases in _unused(study).items()}
    # The headline's way has the last word.
    ways = reversed(list(findings.ways.values()) or [findings])
    unscored = {part_title(p, a): a.left_out for own in ways for p, a in own.assessments.items()}
    branches = []
    for name, cases in scored_sets(study).items():
        classes = sorted(Counter(case.label or "" for case in cases).items())
        lines = [name, counted(cases), ", ".join(f"{count:,} {label}" for label, count in classes)]
        leaking = {} if name == TRAINING else {"that cannot be scored, or leak": len(cases)}
        branches.append(Stop(lines, unscored.get(name, leaking)))
    return Flow([*[listed] * bool(unread), Stop([f"Read: {counted(read)}"], unused)], branches)


def flow_table(study: Study) -> ReportTable:
    read, classes = study.cases.internal + study.cases.external, study.plan.classes
    parts = {"all cases read": read} | scored_sets(study)
    parts |= {f"left out: {cause}": cases for cause, cases in _unused(study).items()}
    # Held-out cases may have labels that no training case has.
    labels = {name.casefold(): name for name in [*(case.label or "" for case in read), *classes]}
    counts: dict[str, Callable[[list[Case]], int]] = {"cases": len}
    if any(case.patient for case in read):
        counts["patients"] = lambda cases: len({case.person for case in cases if case.patient})
    if not all(case.patient for case in read):
        counts["cases with no patient id"] = lambda cases: sum(not case.patient for case in cases)
    rows: list[list[Any]] = []
    if unread := study.cases.left_out:
        # Their patients and classes may be the very thing that could not be read.
        unknown = [""] * (len(counts) + len(labels) - 1)
        rows.append(["all cases listed", len(read) + sum(unread.values()), *unknown])
        rows += [[f"left out: {cause}", count, *unknown] for cause, count in unread.items()]
    for name, cases in parts.items():
        by_label = Counter((case.label or "").casefold() for case in cases)
        if cases:
            totals = [count(cases) for count in counts.values()]
            rows.append([name, *totals, *(by_label[label] for label in sorted(labels))])
    return ReportTable(
        "patient-flow", ["", *counts, *(labels[label] for label in sorted(labels))], rows
    )
