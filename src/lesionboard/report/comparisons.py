"""The tables that set the model beside simpler ones, beside readers, and beside doing without it."""

from typing import Any

from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.curves import RISKS
from lesionboard.evaluation.titles import title
from lesionboard.report.tables import ReportTable, part_title


def pooling(findings: Findings) -> ReportTable:
    examiner = findings.examiner
    losses = examiner.log_losses if examiner else {}
    rows = [[title(name), loss] for name, loss in losses.items()]
    marked = title(examiner.pooling) if examiner else None
    return ReportTable("pooling", ["a lesion's answer", "log loss"], rows, marked)


def rivals(findings: Findings) -> ReportTable:
    rows = [
        [
            part_title(part, a),
            unit,
            title(name),
            title(score),
            ours.metrics[score],
            theirs,
            gain,
            gain.p,
        ]
        for part, a in findings.assessments.items()
        for unit, ours in {"cases": a.summary, "lesions": a.summary.per_lesion}.items()
        for name, rival in a.summary.rivals.get(unit, {}).items()
        for score, theirs in rival.metrics.items()
        if ours and score in (findings.headline, "log_loss") and (gain := rival.gain.of(score))
    ]
    header = ["", "unit", "against", "score", "the model", "the simpler one", "difference", "p"]
    return ReportTable("simpler-models", header, rows)


def readers(findings: Findings) -> ReportTable:
    rows: list[list[Any]] = []
    for part, assessment in findings.assessments.items():
        for name, reader in assessment.summary.readers.items():
            read = f"{reader.compared} of {reader.compared + reader.unread} {reader.unit}"
            for score, own in reader.scores.items():
                lead = [part_title(part, assessment), name, read, title(score)]
                rows += [
                    [*lead, "the reader", own.reader, None, None],
                    [*lead, "the model", own.model, own.model_gain, own.model_gain.p],
                    [*lead, "together", own.together, own.together_gain, own.together_gain.p],
                ]
    header = ["", "reader", "read", "score", "of", "value", "minus the reader's", "p"]
    return ReportTable("readers", header, rows)


def reader_points(findings: Findings) -> ReportTable:
    rows = [
        [
            part_title(part, a),
            name,
            p.said,
            p.sensitivity,
            p.specificity,
            p.model_specificity,
            p.gain,
        ]
        for part, a in findings.assessments.items()
        for name, reader in a.summary.readers.items()
        for p in reader.points
    ]
    header = ["", "reader", "cut-off", "sensitivity", "specificity"]
    return ReportTable(
        "reader-points", [*header, "the model's specificity there", "difference"], rows
    )


def decision_curve(findings: Findings) -> ReportTable:
    rows = [
        [part_title(part, a), title(name), risk, benefit]
        for part, a in findings.assessments.items()
        for name, benefits in a.summary.net_benefit.items()
        for risk, benefit in zip(RISKS.tolist(), benefits, strict=True)
    ]
    return ReportTable("decision-curve", ["", "acting on", "risk", "net benefit"], rows)
