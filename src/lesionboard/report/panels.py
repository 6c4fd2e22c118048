"""A figure is a row of panels. A page wraps them to its width, and a file holds them side by side."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "lesionboard",
    "text.parse_math": False,
}
WIDTH = 3.4  # inches, which a phone shows at full size
POINTS_AN_INCH = 72
LONGEST_LABEL, LONGEST_TITLE = 20, 34
MOST_WRITTEN = 8  # rows of a heat map that leave room for its values


@dataclass
class Panel:
    svg: bytes
    size: tuple[float, float]  # in points
    dense: bool  # better shown large, where there is room


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has the font
        yield


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    """The ends are kept, since names often differ only there."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def new_axes(title: str, xlabel: str = "", ylabel: str = "", height: float = 3.2) -> Any:
    axes = Figure((WIDTH, height), layout="constrained").subplots()
    axes.set(title=shortened(title, LONGEST_TITLE), xlabel=xlabel, ylabel=ylabel)
    return axes


def heat_map(axes: Any, shades: np.ndarray, names: list[str], texts: Any) -> None:
    mesh = axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    dense, places = len(names) > MOST_WRITTEN, np.arange(len(names)) + 0.5
    labels = [shortened(name, 14 if dense else LONGEST_LABEL) for name in names]
    size = min(8, 140 / len(names))
    slant = (
        {"rotation": 90} if dense else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    )
    axes.set_xticks(places, labels, size=size, **slant)
    axes.set_yticks(places, labels, size=size)
    if dense:
        axes.figure.set_label("dense")
        axes.figure.colorbar(mesh, shrink=0.6, aspect=30).ax.tick_params(labelsize=7)
        return
    for (row, column), shade in np.ndenumerate(shades):
        style = {"color": "white" if shade > 0.6 else "black", "size": min(9, 48 / len(names))}
        axes.text(
            places[column], places[row], texts[row][column], ha="center", va="center", **style
        )


def rendered(figure: Figure) -> Panel:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    width, height = POINTS_AN_INCH * figure.get_size_inches()
    return Panel(file.getvalue(), (width, height), figure.get_label() == "dense")


def side_by_side(panels: Sequence[Panel]) -> bytes:
    parts, x = [], 0.0
    for panel in panels:
        drawing = panel.svg.partition(b"<svg")[2].partition(b">")[2].rpartition(b"</svg>")[0]
        parts.append(b'<g transform="translate(%g)">%s</g>' % (x, drawing))
        x += panel.size[0]
    size = x, max(panel.size[1] for panel in panels)
    return (
        b'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        b'width="%gpt" height="%gpt" viewBox="0 0 %g %g">%s</svg>' % (*size, *size, b"".join(parts))
    )
