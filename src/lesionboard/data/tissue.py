"""The texture paper's own task: patches of tumour against patches of the tissue round it."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from lesionboard.data.case import Box, Case, Entry, Scan
from lesionboard.data.decode import read_entry
from lesionboard.data.views import sliding_windows
from lesionboard.errors import DataError
from lesionboard.spec import Spec

TUMOUR, PARENCHYMA = "tumour", "parenchyma"


class TissueTask(Spec):
    window: int = Field(56, ge=8)
    patches: int = Field(4, ge=1)  # of each class from one image, at most


def patch_entries(case: Case, scan: Scan, task: TissueTask) -> list[Entry]:
    """A case for each patch, whose box is the patch."""
    if scan.box is None:
        return []
    window = Box(0, 0, task.window, task.window)
    entry = Entry(**{name: getattr(case, name) for name in Entry.__dataclass_fields__})
    frame = scan.frame if case.frame is None else case.frame
    zones = {TUMOUR: ("lesion", None), PARENCHYMA: ("around", _parenchyma(case, scan, frame))}
    return [
        replace(entry, label=label, box=box.shift(*scan.origin), frame=frame, masks=(), lesion=None)
        for label, (zone, allowed) in zones.items()
        for box in sliding_windows(scan, scan.box, window, zone, task.patches, allowed)
    ]


def _parenchyma(case: Case, scan: Scan, frame: int) -> np.ndarray:
    """The organ, or else the whole picture, less every lesion."""
    if not case.organ_mask:
        return ~_marked(scan)
    outlined = replace(case, masks=(case.organ_mask,), mask_label=None, box=None, frame=frame)
    try:
        organ = read_entry(outlined)[0]
    except DataError as error:
        raise DataError(f"{case.image}: in `organ_mask`, {error}") from error
    return _marked(organ) & ~_marked(scan)


def _marked(scan: Scan) -> np.ndarray:
    """The pixels of the scan's frame that any of its findings covers."""
    marked = np.zeros(scan.pixels.shape[:2], bool)
    for finding in scan.findings:
        for own in (finding, *finding.slices):
            if own.frame == scan.frame and own.mask is not None:
                marked |= own.mask
    return marked
