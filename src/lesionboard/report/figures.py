"""The report's figures, as SVG."""

import io
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lesionboard.ensemble.records import BEST_MEMBER, Findings
from lesionboard.evaluation import curves
from lesionboard.evaluation.titles import title
from lesionboard.report.flow import Flow, draw_flow
from lesionboard.report.tables import calibrated_classes, part_title

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "lesionboard",
    "text.parse_math": False,
}


def draw(
    findings: Findings, features: dict[str, Any] | None, flow: Flow | None
) -> dict[str, bytes]:
    with matplotlib.rc_context(STYLE):
        figures = {
            "roc": _roc(findings),
            "confusion": _confusion(findings),
            "reliability": _reliability(findings),
            "referral": _referral(findings),
        }
        if len(findings.members) > 1:
            figures |= {"sizes": _sizes(findings), "correlation": _agreement(findings)}
        if features and features["planes"]:
            figures["features"] = _planes(findings, features)
        summaries = [assessment.summary for assessment in findings.assessments.values()]
        if summaries[0].net_benefit:
            figures["decision"] = _decision(findings)
        if any(reader.curves for own in summaries for reader in own.readers.values()):
            figures["readers"] = _readers(findings)
        if flow:
            figures["flow"] = draw_flow(flow)
        return {name: _svg(figure) for name, figure in figures.items()}


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _panels(count: int, width: float = 3.3, height: float = 3.1) -> tuple[Figure, Any]:
    figure = Figure((width * count, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def _parts(findings: Findings) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for part, assessment in findings.assessments.items():
        yield (
            part_title(part, assessment),
            np.array(assessment.labels),
            np.array(assessment.probabilities),
        )


def _roc(findings: Findings) -> Figure:
    figure, panels = _panels(len(findings.assessments))
    positive = findings.assessments["oof"].summary.positive_class
    for axes, (name, labels, probabilities) in zip(panels, _parts(findings), strict=True):
        for index, label in enumerate(findings.classes):
            if positive in (None, label) and 0 < (labels == index).mean() < 1:
                axes.plot(
                    *curves.roc_curve(labels == index, probabilities[:, index]), label=f" {label}"
                )
        axes.plot([0, 1], [0, 1], ":", color="grey", label=" chance")
        axes.set(title=name, xlabel="1 - specificity", ylabel="sensitivity")
        axes.legend(loc="lower right")
    return figure


def _reliability(findings: Findings) -> Figure:
    """A reliability curve per class. In a pooled curve, opposite biases would cancel."""
    figure, panels = _panels(len(findings.assessments))
    for axes, (name, labels, probabilities) in zip(panels, _parts(findings), strict=True):
        for label in calibrated_classes(findings):
            index = findings.classes.index(label)
            curve = curves.reliability_curve(labels == index, probabilities[:, index])
            axes.plot(*curve, "o-", ms=4, label=f" {label}")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(title=name, xlabel="stated probability", ylabel="observed share")
        axes.legend(loc="lower right")
    return figure


def _referral(findings: Findings) -> Figure:
    figure, (axes,) = _panels(1, width=4.8)
    for (name, labels, probabilities), a in zip(
        _parts(findings), findings.assessments.values(), strict=True
    ):
        axes.plot(*curves.referral_curve(labels, probabilities, np.array(a.predicted)), label=name)
    axes.set(
        title="referring the least sure cases",
        xlabel="share referred to a person",
        ylabel="accuracy on the rest",
    )
    axes.legend()
    return figure


def _decision(findings: Findings) -> Figure:
    figure, panels = _panels(len(findings.assessments), height=3.5)
    for axes, (part, assessment) in zip(panels, findings.assessments.items(), strict=True):
        benefits = assessment.summary.net_benefit
        for name, values in benefits.items():
            style = {"color": "grey", "linestyle": "--"} if name == "everyone" else {}
            axes.plot(curves.RISKS, values, label=title(name), **style)
        axes.axhline(0, color="grey", linestyle=":", label="no one")
        top = max(0.01, *map(max, benefits.values()))
        axes.set(title=part_title(part, assessment), ylim=(-0.15 * top, 1.08 * top))
        axes.set(xlabel="risk at which one would act", ylabel="net benefit")
    columns = 2 if len(panels) == 1 else 5
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)
    return figure


def _readers(findings: Findings) -> Figure:
    """A row for each reader, since each has read cases of their own."""
    parts = {part_title(part, a): a.summary.readers for part, a in findings.assessments.items()}
    parts = {part: readers for part, readers in parts.items() if readers}
    names = list(dict.fromkeys(name for readers in parts.values() for name in readers))
    figure = Figure((3.3 * len(parts), 3.2 * len(names)), layout="constrained")
    for row, name in zip(
        figure.subplots(len(names), len(parts), squeeze=False), names, strict=True
    ):
        for axes, (part, readers) in zip(row, parts.items(), strict=True):
            if name not in readers or not (reader := readers[name]).curves:
                axes.set_axis_off()
                continue
            for who in ("model", "together"):
                axes.plot(*reader.curves[who], label=title(who))
            spots = [(1 - p.specificity.value, p.sensitivity.value) for p in reader.points]
            axes.plot(*np.reshape(spots, (-1, 2)).T, "o", color="black", ms=4, label=f" {name}")
            for point, spot in zip(reader.points, spots, strict=True):
                said = point.said.removesuffix(" or more")
                axes.annotate(said, spot, (4, -10), textcoords="offset points")
            axes.set(title=part, xlabel="1 - specificity", ylabel="sensitivity")
            axes.legend(loc="lower right")
    return figure


def _heat_map(axes: Any, shades: np.ndarray, names: list[str], texts: Any) -> None:
    axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    axes.set_xticks(
        np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    for (row, column), shade in np.ndenumerate(shades) if len(names) <= 10 else ():
        colour = "white" if shade > 0.6 else "black"
        axes.text(
            column + 0.5, row + 0.5, texts[row][column], ha="center", va="center", color=colour
        )


def _confusion(findings: Findings) -> Figure:
    figure, panels = _panels(len(findings.assessments))
    for axes, (part, assessment) in zip(panels, findings.assessments.items(), strict=True):
        counts = np.array(assessment.summary.confusion)
        _heat_map(
            axes,
            counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
            findings.classes,
            counts,
        )
        axes.set(title=part_title(part, assessment), xlabel="predicted", ylabel="true")
    if point := findings.operating_point:
        figure.suptitle(f"{point.positive_class} at a cut-off of {point.threshold:.3f}", size=9)
    return figure


def _agreement(findings: Findings) -> Figure:
    names = [member.name for member in findings.members]
    side = min(7, 3 + 0.25 * len(names))
    figure, panels = _panels(2, side + 0.6, side)
    for axes, (key, name) in zip(
        panels, (("pearson", "Pearson correlation"), ("kappa", "Cohen's kappa")), strict=True
    ):
        values = np.array(findings.agreement[key])
        _heat_map(axes, values, names, np.char.mod("%.2f", values))
        axes.set(title=name)
    figure.colorbar(panels[1].collections[0], ax=panels, shrink=0.6)
    return figure


def _sizes(findings: Findings) -> Figure:
    figure, panels = _panels(2, width=4.8, height=3.3)
    best = next(ensemble for ensemble in findings.ensembles if ensemble.name == BEST_MEMBER)
    for axes, metric in zip(panels, (findings.headline, "calibrated log loss"), strict=True):
        points = {
            e.name: (len(e.members), e.scores.get(metric, e.calibrated_loss))
            for e in findings.ensembles
        }
        for combiner in findings.settings.combiners:
            line = [
                points[e.name] for e in findings.ensembles if e.name.startswith(f"{combiner}-top")
            ]
            axes.plot(
                *zip(points[best.name], *line, strict=True),
                "o-",
                ms=3,
                label=combiner.replace("_", " "),
            )
        axes.plot(*points[findings.chosen], "*", ms=13, color="black", label="chosen")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="members", ylabel=title(metric))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=8)
    return figure


def _planes(findings: Findings, features: dict[str, Any]) -> Figure:
    figure, panels = _panels(2, width=4.4, height=3.5)
    labels = np.array(findings.assessments["oof"].labels)[features["cases"]]
    for axes, (name, points) in zip(panels, features["planes"].items(), strict=True):
        for index, label in enumerate(findings.classes):
            axes.scatter(*np.array(points)[labels == index].T, s=10, alpha=0.7, label=f" {label}")
        axes.set(title=f"{name} features", xlabel="first principal component", ylabel="second")
    panels[0].legend()
    return figure
