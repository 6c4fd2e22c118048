"""The exceptions that stand for a user's mistake. Each message gives the cause and the remedy."""

import difflib
from collections.abc import Iterable

# Names the file in which a stage leaves its error, for `run` to raise.
ERROR_FILE = "LESIONBOARD_ERROR_FILE"


class LesionboardError(Exception):
    """Root of every error that Lesionboard raises on purpose."""


class DataError(LesionboardError):
    """An image, region, sheet or data set cannot be used as it is."""


class LimitError(DataError):
    """An input is past a stated limit of size."""


class ParamsError(LesionboardError):
    """A setting is unknown or has a value that cannot work."""


class ModelError(LesionboardError):
    """A model, its weights or its registry entry cannot be found or used."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: its closest matches, or else the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(name, choices, n=3):
        return f"did you mean {' or '.join(map(repr, close))}?"
    return f"choose from {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}"
