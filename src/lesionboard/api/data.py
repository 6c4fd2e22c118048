"""Inspecting data before training."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from lesionboard.api.options import (
    Place,
    ReadingOptions,
    validated,
)
from lesionboard.console import progress, say
from lesionboard.data.listing import raise_fatal, unmatched_labels
from lesionboard.data.reading import Reading

if TYPE_CHECKING:
    from lesionboard.data.audit import Audit


def audit(data: Place, **reading: Unpack[ReadingOptions]) -> Audit:
    """Describe a data set, and find its duplicates, leaks and unreadable files.

    Parameters
    ----------
    data : str or Path
        A labelled data set: a label sheet or a folder. See docs/data.md.
    **reading
        How to read the data: `columns`, `patient_pattern`, `labels`, `mask_label` and
        `unusable`. See `lesionboard.api.ReadingOptions`.

    Returns
    -------
    Audit
        What `lesionboard audit --json` prints.

    Examples
    --------
    >>> lesionboard.audit("scans/labels.csv", columns={"label": "dx"})  # doctest: +SKIP
    """
    from lesionboard.data import audit as auditing
    from lesionboard.data.copies.duplicates import picture_groups
    from lesionboard.data.ingest import ingest
    from lesionboard.data.readers.data_sets import read_data
    from lesionboard.data.readers.public import resolve_data

    options = validated(Reading, reading)
    listing = read_data(resolve_data(data), options)
    with progress("Decoding") as update:
        found = ingest(listing.entries, progress=update)
    problems = listing.problems + found.problems
    if not found.cases:
        raise_fatal(problems)
    problems += unmatched_labels(options, listing.labels)
    return auditing.audit(found.cases, picture_groups(found.cases), problems)


def preview(
    image: Place,
    out: Place,
    *,
    mask: Place | None = None,
    mask_label: str | int | None = None,
    box: tuple[int, int, int, int] | None = None,
    frame: int | None = None,
    phase: str | int | None = None,
) -> None:
    """Write an image as it is decoded, with the region that a model would be given.

    Parameters
    ----------
    image : str or Path
        The image to decode.
    out : str or Path
        The PNG file to write.
    mask : str or Path, optional
        The lesion's mask, for a single image.
    mask_label : str or int, optional
        The lesion's value, colour or name in a mask with several labels.
    box : tuple of int, optional
        The lesion's box as (x, y, width, height) in pixels, for a single image.
    frame : int, optional
        The frame of a single volume or cine loop.
    phase : str or int, optional
        The phase of a single image that has several.

    Examples
    --------
    >>> lesionboard.preview("scan.dcm", "scan.png", box=(40, 60, 120, 90))  # doctest: +SKIP
    """
    from lesionboard.data.case import Box
    from lesionboard.explain.preview import write_preview
    from lesionboard.lifecycle.overwriting import files_behind, refuse_overwrite

    inputs = [image, mask] if mask else [image]
    refuse_overwrite([Path(out)], files_behind(inputs))
    for line in write_preview(
        Path(image),
        Path(out),
        mask=Path(mask) if mask else None,
        mask_label=validated(Reading, {"mask_label": mask_label}).mask_label,
        box=Box(*box) if box else None,
        frame=frame,
        phase=None if phase is None else str(phase),
    ):
        say(line)
