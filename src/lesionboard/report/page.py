"""One self-contained HTML file, with its tables as CSV and its figures as SVG beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from lesionboard.data.audit import Audit
from lesionboard.ensemble.records import Findings
from lesionboard.evaluation.titles import OUT_OF_FOLD_CUT_OFF, title
from lesionboard.report import claims, comparisons, figures, mistakes, pictures, tables
from lesionboard.report.checklist import checklist
from lesionboard.report.flow import Flow
from lesionboard.report.headline import cited, class_counts, in_set
from lesionboard.report.limits import limits
from lesionboard.report.numbering import Numbering
from lesionboard.report.panels import Panel, side_by_side
from lesionboard.report.pictures import Picture, data_address
from lesionboard.report.tables import ReportTable
from lesionboard.version import __version__


@dataclass
class Context:
    """What the report needs besides the findings. `lesionboard ensemble` supplies little of it."""

    title: str
    notes: list[str]
    identity: dict[str, str]  # hashes of the data and the model
    case_names: Sequence[str]
    picture_of: Callable[[int], Image.Image] | None = None
    simulated: bool = False
    audit: Audit | None = None
    flow: ReportTable | None = None
    diagram: Flow | None = None
    cohort: ReportTable | None = None
    inputs: str | None = None
    coverage: float | None = None
    folds: int | None = None
    refit: bool = False
    descriptions: dict[str, str] = field(default_factory=dict)
    fusions: list[str] = field(default_factory=list)
    consistency: dict[str, float] = field(default_factory=dict)
    features: dict[str, Any] | None = None
    regions: list[Picture] = field(default_factory=list)
    outlines: list[Picture] = field(default_factory=list)
    duplicates: list[Picture] = field(default_factory=list)
    attention: list[Picture] = field(default_factory=list)


def _tables(
    findings: Findings, context: Context, wrong: list[mistakes.Mistake]
) -> dict[str, ReportTable]:
    fusions = [member for member in findings.members if member.name in context.fusions]
    evidence = [
        [e.name, *e.diagnostics.values()] for e in findings.ensembles if e.combiner == "evidence"
    ]
    ranking = context.features["ranking"] if context.features else []
    every = [
        context.flow,
        context.cohort,
        comparisons.pooling(findings),
        comparisons.rivals(findings),
        comparisons.readers(findings),
        comparisons.reader_points(findings),
        comparisons.decision_curve(findings),
        tables.results(findings),
        tables.repeats(findings),
        tables.ways(findings),
        tables.finder(findings),
        tables.against_best_member(findings),
        tables.leaderboard("members", findings.members, findings),
        tables.leaderboard("fusion-schemes", fusions, findings),
        tables.candidates(findings) if len(findings.members) > 1 else None,
        tables.papers_method(findings),
        tables.per_class(findings),
        tables.calibration(findings),
        tables.units(findings),
        tables.subgroups(findings),
        tables.trust(findings),
        mistakes.listed(wrong, context.case_names),
        mistakes.confusions(wrong) if len(findings.classes) > 2 else None,
        ReportTable(
            "evidence",
            ["", "mean conflict", "mean uncommitted mass", "share that fell back"],
            evidence,
        ),
        ReportTable(
            "texture-ranking",
            ["", "information gain, bits", "highest correlation with a deep feature"],
            ranking,
        ),
        ReportTable(
            "consistency", ["", "consistency"], [list(item) for item in context.consistency.items()]
        ),
    ]
    found = {table.name: table for table in every if table and table.rows}
    if not context.folds:  # the members were trained elsewhere
        return found
    facts = {
        "regions": context.regions,
        "clinical": findings.clinical,
        "patient ids": not findings.assessments["oof"].summary.unidentified,
        "external": any(
            "external" in own.assessments for own in [findings, *findings.ways.values()]
        ),
    }
    return found | {"checklist": checklist([*found, *(name for name in facts if facts[name])])}


def write_figures(
    folder: Path,
    findings: Findings,
    features: dict[str, Any] | None = None,
    flow: Flow | None = None,
) -> dict[str, list[Panel]]:
    folder.mkdir(parents=True, exist_ok=True)
    drawn = figures.draw(findings, features, flow)
    for name, panels in drawn.items():
        (folder / f"{name}.svg").write_bytes(side_by_side(panels))
    return drawn


def write_report(folder: Path, findings: Findings, context: Context) -> None:
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    wrong = mistakes.mistakes_of(findings)
    found, galleries = _tables(findings, context, wrong), mistakes.galleries(wrong)
    for table in found.values():
        table.write(folder / "tables")
    cases = ([own[0].case for own in gallery] for gallery in galleries.values())
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {
        "findings": findings,
        "context": context,
        "tables": found,
        "figures": write_figures(folder / "figures", findings, context.features, context.diagram),
        "galleries": galleries,
        "addresses": context.picture_of and pictures.addresses(cases, context.picture_of, folder),
        "cited": cited(findings),
        "limits": limits(findings, context.audit, context.simulated),
        "numbering": Numbering(),
        "claims": claims,
        "class_counts": class_counts,
        "data_address": data_address,
        "in_set": in_set,
        "out_of_fold_cut_off": OUT_OF_FOLD_CUT_OFF,
        "title": title,
        "part_title": tables.part_title,
        "today": date.today(),
        "version": __version__,
    }
    page = environment.get_template("report.html").render()
    (folder / "report.html").write_text(page, encoding="utf-8")
