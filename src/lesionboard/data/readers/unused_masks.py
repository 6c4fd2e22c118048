"""Which masks need not be read."""

from collections.abc import Sequence
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.decode import open_stack
from lesionboard.data.readers.file_names import FLAT_SUFFIXES
from lesionboard.errors import DataError


def needs_masks(entry: Entry, masks: Sequence[str], regions: str) -> bool:
    """Even where its outline is not used, a mask may give the box or pick a volume's frame."""
    if regions == "auto" or (regions == "box" and entry.box is None):
        return True
    flat_masks = all(mask.lower().endswith((*FLAT_SUFFIXES, ".json", ".txt")) for mask in masks)
    if entry.frame is not None or flat_masks or entry.path.lower().endswith(FLAT_SUFFIXES):
        return False
    try:
        return open_stack(Path(entry.path)).count > 1
    except DataError:
        return True  # decoding will report the error
