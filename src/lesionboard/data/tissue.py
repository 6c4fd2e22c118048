"""The texture paper's own task: patches of tumour against patches of the tissue round it."""

from dataclasses import replace

from pydantic import Field

from lesionboard.data.case import Box, Case, Entry, Scan
from lesionboard.data.views import sliding_windows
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
    return [
        replace(entry, label=label, box=box.shift(*scan.origin), frame=frame, masks=(), lesion=None)
        for label, zone in ((TUMOUR, "lesion"), (PARENCHYMA, "around"))
        for box in sliding_windows(scan, scan.box, window, zone, task.patches)
    ]
