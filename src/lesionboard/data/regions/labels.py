"""The labelled parts of a mask, and choosing the lesion among them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from lesionboard.data.regions.levels import SMALL_NUMBERS
from lesionboard.errors import DataError

# A plane of bool for each of the image's frames that is marked. A 2D mask is for any frame.
Planes = dict[int | None, np.ndarray]
Colour = tuple[int, int, int]

WHITE = (255, 255, 255)
LISTED = 12
SAME_COLOUR = 16  # of 255, as compression moves a colour
SAME_HUE = 0.3  # so that `red` finds a dark red


@dataclass(frozen=True)
class Label:
    draw: Callable[[], Planes]
    name: str | None = None
    value: float | None = None
    colour: Colour | None = None
    tolerance: float = 0  # of the value, in a compressed mask

    def __str__(self) -> str:
        value = None if self.value is None else f"{self.value:g}"
        colour = self.colour and "#{:02x}{:02x}{:02x}".format(*self.colour)
        first, *others = [w for w in (self.name and repr(self.name), value, colour) if w] or [
            "(no name)"
        ]
        return f"{first} ({others[0]})" if others else first


def listed(labels: Sequence[Label]) -> str:
    return ", ".join(map(str, labels[:LISTED])) + ", ..." * (len(labels) > LISTED)


def choose(labels: Sequence[Label], wanted: str | None) -> list[Label]:
    """A mask may lack the wanted label, as that of a liver with no tumour does."""
    if len(labels) == 1 and not any(
        (labels[0].name, labels[0].colour, labels[0].value is not None)
    ):
        return list(labels)
    if not wanted:
        if len(labels) > 1:
            raise DataError(
                f"it has {len(labels)} labels ({listed(labels)}): say which is the lesion with `mask_label`"
            )
        return list(labels)
    if whole := _matching(labels, wanted):  # a name, or a colour, may hold commas
        return whole
    # A black and white mask marks only one thing, so it matches any label number or name.
    is_shade = _colour(wanted) or (_number(wanted) or 0) > SMALL_NUMBERS
    if len(labels) == 1 and labels[0].colour == WHITE and not is_shade:
        return list(labels)
    if _colour(wanted) and any(label.colour for label in labels):
        return []
    choices = [choice.strip() for choice in re.split(r"[;|,]", wanted.strip("[] "))]
    for choice in choices:
        if labels and not _could_name(labels, choice):
            raise DataError(f"`mask_label` is {wanted!r}, but its labels are {listed(labels)}")
    found = [label for choice in choices for label in _matching(labels, choice)]
    return [label for label in labels if label in found]


def _could_name(labels: Sequence[Label], choice: str) -> bool:
    """Whether the choice is of a kind (value, colour or name) that these labels have."""
    return any(
        label.name
        or (label.value is not None and _number(choice) is not None)
        or (label.colour and _colour(choice))
        for label in labels
    )


def _matching(labels: Sequence[Label], choice: str) -> list[Label]:
    choice = " ".join(choice.split()).casefold()
    if named := [one for one in labels if " ".join((one.name or "").split()).casefold() == choice]:
        return named
    if (number := _number(choice)) is not None:
        return [
            one
            for one in labels
            if one.value is not None and abs(one.value - number) <= one.tolerance
        ]
    wanted, coloured = _colour(choice), [label for label in labels if label.colour]
    if wanted is None or not coloured:
        return []
    colours = np.array([label.colour for label in coloured], float)
    apart, limit = np.abs(colours - wanted).max(axis=1), float(SAME_COLOUR)
    if apart.min() > limit and choice.isalpha():
        hues = colours / np.maximum(colours.max(axis=1, keepdims=True), 1)
        apart, limit = np.abs(hues - np.array(wanted) / max(*wanted, 1)).max(axis=1), SAME_HUE
    return [coloured[int(apart.argmin())]] if apart.min() <= limit else []


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _colour(text: str) -> Colour | None:
    """From `red`, `#ff0000` or `255,0,0`."""
    if triple := re.fullmatch(r"[(\[ ]*(\d+)[, ]+(\d+)[, ]+(\d+)[)\] ]*", text):
        text = "rgb({},{},{})".format(*triple.groups())
    try:
        red, green, blue, *_ = ImageColor.getrgb(text)
    except ValueError:
        return None
    return red, green, blue
