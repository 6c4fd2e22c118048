"""The report's tables. Each is also written as CSV."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from lesionboard.data.table import write_table
from lesionboard.ensemble.records import Assessment, Findings, Record
from lesionboard.evaluation.estimate import Estimate
from lesionboard.evaluation.intervals import wilson
from lesionboard.evaluation.levels import IMAGE_ONLY
from lesionboard.evaluation.metrics import RATES
from lesionboard.evaluation.summary import Scores
from lesionboard.evaluation.titles import shown_scores, title

CALIBRATION = ("calibration_slope", "calibration_intercept", "calibration_error")


def part_title(part: str, assessment: Assessment) -> str:
    return f"external: {assessment.title}" if assessment.title else title(part)


@dataclass
class ReportTable:
    name: str
    header: list[str]
    rows: list[list[Any]]
    marked: str | None = None  # the first cell of a row to highlight

    @property
    def missing_intervals(self) -> list[str]:
        """Why some estimates have no interval."""
        estimates = [cell for row in self.rows for cell in row if isinstance(cell, Estimate)]
        return sorted({e.no_interval for e in estimates if e.no_interval})

    def write(self, folder: Path) -> None:
        """An estimate takes three columns: its value and its interval's ends."""
        wide = [
            any(isinstance(row[i], Estimate) for row in self.rows) for i in range(len(self.header))
        ]

        def spread(cells: Iterable[Any], parts: Any) -> list[Any]:
            return [
                x
                for cell, three in zip(cells, wide, strict=True)
                for x in (parts(cell) if three else [cell])
            ]

        header = spread(self.header, lambda name: [name, f"{name} low", f"{name} high"])
        rows = (
            spread(row, lambda e: [e.value, e.low, e.high] if e else [None] * 3)
            for row in self.rows
        )
        write_table(folder / f"{self.name}.csv", header, rows)


def _shown(findings: Findings) -> list[str]:
    """The positive class's rates, or else the macro averages."""
    named = findings.assessments["oof"].summary.positive_class
    return [
        "auc",
        "accuracy",
        *(
            f"{'' if named else 'macro_'}{rate}"
            for rate in ("sensitivity", "specificity", "precision", "npv")
        ),
    ]


def results(findings: Findings) -> ReportTable:
    parts, out_of_fold = findings.assessments, findings.assessments["oof"].summary
    rows = [
        [title(name), *(assessment.summary.metrics.get(name) for assessment in parts.values())]
        for name in shown_scores(out_of_fold.metrics, [out_of_fold], findings.operating_point)
    ]
    return ReportTable("results", ["", *(part_title(*item) for item in parts.items())], rows)


def ways(findings: Findings) -> ReportTable:
    shown = ["auc", "most_probable_accuracy", *_shown(findings)[2:4], "log_loss"]
    rows = [
        [part_title(part, a), title(way), a.summary.cases, own.threshold]
        + [a.summary.metrics.get(name) for name in shown]
        for way, own in findings.ways.items()
        for part, a in own.assessments.items()
    ]
    order = [row[0] for row in rows]
    rows.sort(key=lambda row: order.index(row[0]))
    return ReportTable("both-ways", ["", "way", "cases", "cut-off", *map(title, shown)], rows)


def finder(findings: Findings) -> ReportTable:
    rows = [
        [part_title(part, a), s.images, s.lesions, s.dice, s.found, s.false_marks]
        for own in findings.ways.values()
        for part, a in own.assessments.items()
        if (s := a.finder)
    ]
    header = ["", "images", "lesions", "Dice", "share of lesions found", "false marks per image"]
    return ReportTable("finder", header, rows)


def against_best_member(findings: Findings) -> ReportTable:
    rows = [
        [
            part_title(part, a),
            title(name),
            a.summary.rivals.get("cases", {}).get(IMAGE_ONLY, a.summary).metrics[name],
            a.best_member.metrics[name],
            gain,
            gain.p,
        ]
        for part, a in findings.assessments.items()
        for name in ("auc", "most_probable_accuracy", "log_loss")
        if len(findings.members) > 1 and (gain := a.gain.of(name))
    ]
    return ReportTable(
        "against-best-member", ["", "score", "ensemble", "best member", "difference", "p"], rows
    )


def leaderboard(
    name: str, records: Iterable[Record], findings: Findings, marked: str | None = None
) -> ReportTable:
    shown = [*_shown(findings), "log_loss"]
    if findings.operating_point:
        shown.append("most_probable_accuracy")
    rows = [[r.name, *map(r.scores.get, shown), round(r.cost_ms), r.p, r.p_holm] for r in records]
    return ReportTable(name, ["", *map(title, shown), "cost, ms", "p", "p, Holm"], rows, marked)


def candidates(findings: Findings) -> ReportTable:
    ranked = sorted(findings.ensembles, key=lambda ensemble: ensemble.calibrated_loss)
    table = leaderboard("ensembles", ranked, findings, findings.chosen)
    table.header[1:1] = ["size", "calibrated log loss", "its standard error"]
    for row, ensemble in zip(table.rows, ranked, strict=True):
        row[1:1] = [len(ensemble.members), ensemble.calibrated_loss, ensemble.loss_error]
    return table


def papers_method(findings: Findings) -> ReportTable:
    cases = findings.assessments["oof"].summary.cases
    rows = [
        [
            r.name,
            Estimate.within(accuracy, wilson(accuracy * cases, cases)),
            r.mcnemar_p,
            r.mcnemar_p_holm,
        ]
        for r in [*findings.members, *findings.ensembles]
        for accuracy in [r.scores["most_probable_accuracy"]]
    ]
    return ReportTable(
        "papers-method",
        ["", "accuracy by the most probable class, Wilson", "McNemar p", "p, Holm"],
        rows,
    )


def per_class(findings: Findings) -> ReportTable:
    shown = [*RATES, "auc"]
    rows = [
        [part_title(part, assessment), label, *map(rates.get, shown)]
        for part, assessment in findings.assessments.items()
        for label, rates in assessment.summary.per_class.items()
    ]
    return ReportTable("per-class", ["", "class", *map(title, shown)], rows)


def calibration(findings: Findings) -> ReportTable:
    rows = [
        [part_title(part, a), label, *map(a.summary.per_class[label].get, CALIBRATION)]
        for part, a in findings.assessments.items()
        for label in calibrated_classes(findings)
    ]
    return ReportTable("calibration", ["", "class", *map(title, CALIBRATION)], rows)


def calibrated_classes(findings: Findings) -> list[str]:
    """The classes whose calibration is shown. With two, one mirrors the other."""
    positive = findings.assessments["oof"].summary.positive_class
    return [positive] if positive and len(findings.classes) == 2 else findings.classes


def _breakdown(
    name: str, findings: Findings, groups: Iterable[tuple[str, str, Scores | None]]
) -> ReportTable:
    shown = _shown(findings)[:4]
    rows = [
        [part, what, s.cases, s.patients or None, *map(s.metrics.get, shown)]
        for part, what, s in groups
        if s
    ]
    return ReportTable(name, ["", "group", "count", "patients", *map(title, shown)], rows)


def units(findings: Findings) -> ReportTable:
    groups = (
        (part_title(part, a), what, scores)
        for part, a in findings.assessments.items()
        for what, scores in {
            "cases": a.summary,
            "cases, with those that leak": a.with_leaks,
            "lesions": a.summary.per_lesion,
            "patients": a.summary.per_patient,
        }.items()
    )
    return _breakdown("units", findings, groups)


def subgroups(findings: Findings) -> ReportTable:
    groups = (
        (part_title(part, assessment), f"{column}: {level}", scores)
        for part, assessment in findings.assessments.items()
        for column, levels in assessment.summary.subgroups.items()
        for level, scores in levels.items()
    )
    return _breakdown("subgroups", findings, groups)


def trust(findings: Findings) -> ReportTable:
    names = {
        "coverage": "sets that hold the truth",
        "lesion_coverage": "lesions' sets that hold it",
        "set_size": "classes in a set",
        "out_of_distribution": "flagged as the wrong kind",
        "unfamiliar_scanner": "as from an unfamiliar scanner",
    }
    parts = {part_title(part, a): a.trust for part, a in findings.assessments.items() if a.trust}
    shown = [name for name in names if any(name in values for values in parts.values())]
    return ReportTable(
        "trust",
        ["", *(names[n] for n in shown)],
        [[p, *map(v.get, shown)] for p, v in parts.items()],
    )


def repeats(findings: Findings) -> ReportTable:
    spread, rows = findings.spread(), []
    for part, assessment in findings.assessments.items():
        for name in dict.fromkeys((findings.headline, "auc", "sensitivity", "specificity")):
            if values := spread.get(f"{part}_{name}"):
                label = f"{title(name)}, {part_title(part, assessment)}"
                rows.append([label, mean(values), stdev(values), min(values), max(values)])
    return ReportTable("repeats", ["", "mean", "standard deviation", "lowest", "highest"], rows)
