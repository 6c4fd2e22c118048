"""The flow of cases from the sheet to each score, as a diagram."""

import textwrap
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

LINE, GAP = 0.17, 0.3  # inches
BOX = {"boxstyle": "round,pad=0.5", "facecolor": "#f1f6fa", "edgecolor": "#5a6875"}
EXCLUDED = BOX | {"facecolor": "#fff3ea"}


@dataclass
class Stop:
    """A set of cases, and those of it that went no further."""

    lines: list[str]
    left_out: dict[str, int]


@dataclass
class Flow:
    trunk: list[Stop]
    branches: list[Stop]  # the sets that are scored


def _exclusions(stop: Stop, width: int) -> list[str]:
    causes = (textwrap.wrap(f"{count:,} {cause}", width) for cause, count in stop.left_out.items())
    return [line for lines in causes for line in lines]


def draw_flow(flow: Flow) -> Figure:
    width = max(8.5, 2.9 * len(flow.branches))
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))

    def box(x: float, top: float, lines: list[str], style: dict[str, Any] = BOX) -> float:
        align = "center" if style is BOX else "left"
        axes.text(x, top + 0.08, "\n".join(lines), ha=align, va="top", bbox=style, linespacing=1.3)
        return top + LINE * len(lines) + 0.14

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "#5a6875"})

    middle, y = width / 2, 0.1
    for number, stop in enumerate(flow.trunk, 1):
        top = y = box(middle, y, stop.lines)
        if stop.left_out:
            arrow((middle, y + GAP), (middle + 0.5, y + GAP))
            y = box(middle + 0.6, y + GAP / 2, ["Left out:", *_exclusions(stop, 52)], EXCLUDED)
        y += GAP / 2
        if number < len(flow.trunk):
            arrow((middle, top), (middle, y := y + GAP / 2))
        else:
            axes.plot([middle] * 2, [top, y], color="#5a6875", lw=1)
    places = [width * (index + 0.5) / len(flow.branches) for index in range(len(flow.branches))]
    axes.plot([places[0], places[-1]], [y, y], color="#5a6875", lw=1)
    bottoms = []
    for x, stop in zip(places, flow.branches, strict=True):
        arrow((x, y), (x, y + GAP))
        unscored = ["Not scored:", *_exclusions(stop, 36)] * bool(stop.left_out)
        lines = [line for text in stop.lines for line in textwrap.wrap(text, 36)]
        bottoms.append(box(x, y + GAP, lines + unscored))
    axes.set(xlim=(0, width), ylim=(max(bottoms) + 0.1, 0))
    axes.set_axis_off()
    figure.set_size_inches(width, max(bottoms) + 0.1)
    return figure
