"""The report's figures, each as a series of panels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from lesionboard.ensemble.records import BEST_MEMBER, Assessment, Findings
from lesionboard.evaluation import curves
from lesionboard.evaluation.titles import title
from lesionboard.report.flow import Flow, draw_flow
from lesionboard.report.headline import cited
from lesionboard.report.panels import (
    COLOURS,
    Panel,
    heat_map,
    house_style,
    new_axes,
    rendered,
    shortened,
)
from lesionboard.report.tables import calibrated_classes, part_title

ROC_AXES = "1 - specificity", "sensitivity"
NAMED_WEAKEST = 3  # where there are more classes than colours


def draw(
    findings: Findings, features: dict[str, Any] | None, flow: Flow | None
) -> dict[str, list[Panel]]:
    figures = {
        "roc": _roc(findings),
        "confusion": _confusion(findings),
        "reliability": _reliability(findings),
        "referral": _referral(findings),
        "decision": _decision(findings),
        "readers": _readers(findings),
    }
    if len(findings.members) > 1:
        figures |= {"sizes": _sizes(findings), "correlation": _agreement(findings)}
    if features and features["planes"]:
        figures["features"] = _planes(findings, features)
    with house_style():
        drawn = {name: [rendered(axes.figure) for axes in own] for name, own in figures.items()}
        drawn["flow"] = [rendered(draw_flow(flow))] if flow else []
    return {name: panels for name, panels in drawn.items() if panels}


def _parts(findings: Findings) -> Iterator[tuple[str, Assessment]]:
    return ((part_title(part, own), own) for part, own in findings.assessments.items())


def _of_class(findings: Findings, own: Assessment, label: str) -> tuple[np.ndarray, np.ndarray]:
    index = findings.classes.index(label)
    return np.array(own.labels) == index, np.array(own.probabilities)[:, index]


def _class_styles(findings: Findings, classes: list[str]) -> dict[str, dict[str, Any]]:
    """With many classes, only the positive one and the hardest get a colour and a name."""
    named, summary = classes, findings.assessments[cited(findings).part].summary
    if len(classes) > len(COLOURS):
        aucs = {name: own["auc"].value for name, own in summary.per_class.items() if "auc" in own}
        weakest = sorted(aucs, key=aucs.__getitem__)[:NAMED_WEAKEST]
        named = [name for name in classes if name in weakest or name == summary.positive_class]
    rest = {name: {"color": "#c3ccd4", "lw": 0.8, "zorder": 1} for name in classes}
    # A leading space keeps a name that starts with an underscore in the legend.
    return rest | {
        name: {"color": colour, "label": f" {shortened(name)}"}
        for name, colour in zip(named, COLOURS, strict=False)
    }


def _roc(findings: Findings) -> Iterator[Any]:
    """The positive class in every set, or else every class in the set to cite."""
    if positive := findings.assessments["oof"].summary.positive_class:
        axes = new_axes(f"ROC curves for {positive}", *ROC_AXES)
        lines = [
            (own, positive, {"label": f" {shortened(own.title or name)}"})
            for name, own in _parts(findings)
        ]
    else:
        own = findings.assessments[part := cited(findings).part]
        axes = new_axes(f"ROC curves, {part_title(part, own)}", *ROC_AXES)
        lines = [(own, *item) for item in _class_styles(findings, findings.classes).items()]
    for own, label, style in lines:
        if "auc" in (scores := own.summary.per_class[label]):
            (line,) = axes.plot(*curves.roc_curve(*_of_class(findings, own, label)), **style)
            if "label" in style:
                line.set_label(f"{style['label']}, AUC {scores['auc'].value:.2f}")
                point = 1 - scores["specificity"].value, scores["sensitivity"].value
                axes.plot(*point, "o", color=line.get_color(), mec="black", zorder=3)
    axes.plot([], [], "o", color="white", mec="black", label="operating point")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.legend(loc="lower right", frameon=True, edgecolor="none", handlelength=1.2)
    yield axes


def _reliability(findings: Findings) -> Iterator[Any]:
    """A curve per class. In a pooled curve, opposite biases would cancel."""
    for name, own in _parts(findings):
        axes = new_axes(name, "stated probability", "observed share")
        for label, style in _class_styles(findings, calibrated_classes(findings)).items():
            axes.plot(
                *curves.reliability_curve(*_of_class(findings, own, label)), "o-", ms=3, **style
            )
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.legend(loc="lower right")
        yield axes


def _referral(findings: Findings) -> Iterator[Any]:
    axes = new_axes("", "share referred to a person", "accuracy on the rest")
    for name, own in _parts(findings):
        columns = map(np.array, (own.labels, own.probabilities, own.predicted))
        axes.plot(*curves.referral_curve(*columns), label=shortened(name))
    axes.legend()
    yield axes


def _decision(findings: Findings) -> Iterator[Any]:
    for name, own in _parts(findings):
        if benefits := own.summary.net_benefit:
            axes = new_axes(name, "risk at which one would act", "net benefit", height=3.6)
            for who, values in benefits.items():
                style = {"color": "grey", "linestyle": "--"} if who == "everyone" else {}
                axes.plot(curves.RISKS, values, label=title(who), **style)
            axes.axhline(0, color="grey", linestyle=":", label="no one")
            top = max(0.01, *map(max, benefits.values()))
            axes.set(ylim=(-0.15 * top, 1.08 * top))
            axes.figure.legend(loc="outside lower center", ncols=2)
            yield axes


def _readers(findings: Findings) -> Iterator[Any]:
    """A panel for each reader and set, since each has read cases of their own."""
    for part, own in _parts(findings):
        for name, reader in own.summary.readers.items():
            if not reader.curves:
                continue
            axes = new_axes(part, *ROC_AXES)
            for who in ("model", "together"):
                axes.plot(*reader.curves[who], label=title(who))
            spots = [(1 - p.specificity.value, p.sensitivity.value) for p in reader.points]
            label = f" {shortened(name)}"
            axes.plot(*np.reshape(spots, (-1, 2)).T, "o", color="black", ms=4, label=label)
            for point, spot in zip(reader.points, spots, strict=True):
                said = point.said.removesuffix(" or more")
                axes.annotate(said, spot, (4, -10), textcoords="offset points")
            axes.legend(loc="lower right")
            yield axes


def _confusion(findings: Findings) -> Iterator[Any]:
    for name, own in _parts(findings):
        counts, axes = np.array(own.summary.confusion), new_axes(name, "predicted", "true")
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        heat_map(axes, shares, findings.classes, counts)
        yield axes


def _agreement(findings: Findings) -> Iterator[Any]:
    names = [member.name for member in findings.members]
    for key, name in (("pearson", "Pearson correlation"), ("kappa", "Cohen's kappa")):
        values, axes = np.array(findings.agreement[key]), new_axes(name)
        heat_map(axes, values, names, np.char.mod("%.2f", values))
        yield axes


def _sizes(findings: Findings) -> Iterator[Any]:
    for metric in (findings.headline, "calibrated log loss"):
        axes = new_axes("", "members", title(metric), height=3.6)
        points = {
            e.name: (len(e.members), e.scores.get(metric, e.calibrated_loss))
            for e in findings.ensembles
        }
        for combiner in findings.settings.combiners:
            line = [point for name, point in points.items() if name.startswith(f"{combiner}-top")]
            label = shortened(combiner.replace("_", " "))
            axes.plot(*zip(points[BEST_MEMBER], *line, strict=True), "o-", ms=3, label=label)
        axes.plot(*points[findings.chosen], "*", ms=13, color="black", label="chosen")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.figure.legend(loc="outside lower center", ncols=2)
        yield axes


def _planes(findings: Findings, features: dict[str, Any]) -> Iterator[Any]:
    labels = np.array(findings.assessments["oof"].labels)[features["cases"]]
    for name, points in features["planes"].items():
        axes = new_axes(f"{name} features", "first principal component", "second")
        for label, style in _class_styles(findings, findings.classes).items():
            own = np.array(points)[labels == findings.classes.index(label)]
            axes.scatter(*own.T, s=10, alpha=0.7, **style)
        axes.legend()
        yield axes
