"""Where DICOM frames lie: in the patient, in time, and on an ultrasound screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from lesionboard.data.case import Box
from lesionboard.data.formats.base import LPS_TO_RAS, Pane
from lesionboard.data.formats.dicom_pixels import functional_group

TWO_DIMENSIONAL = 1  # Region Spatial Format
CENTIMETRES = 3  # Physical Units
OVERHANG = 2  # pixels by which scanners let a region pass the frame's edge
SAME_PLACE = 0.01  # millimetres
# What tells the phases at one position apart, best first.
TIME_ORDER = (
    *("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber", "TriggerTime"),
    *("AcquisitionTime", "EchoNumbers", "InstanceNumber"),
)

Frame = tuple[Dataset, int]  # a file's header, and a frame's number in that file


def positive_pair(values: Any) -> tuple[float, float] | None:
    if isinstance(values, list | MultiValue) and len(values) == 2 and min(values) > 0:
        return float(values[0]), float(values[1])
    return None


def pixel_spacing(dataset: Dataset, index: int = 0) -> tuple[float, float] | None:
    spacing = functional_group(dataset, "PixelMeasuresSequence", index).get("PixelSpacing")
    return positive_pair(spacing or dataset.get("ImagerPixelSpacing"))


def ultrasound_panes(dataset: Dataset) -> list[Pane]:
    """The tissue panes, or None if any lies outside the frame, which was then scaled or cropped."""
    panes = []
    for region in dataset.get("SequenceOfUltrasoundRegions") or []:
        if region.get("RegionSpatialFormat") != TWO_DIMENSIONAL:
            continue
        x, y = region.RegionLocationMinX0, region.RegionLocationMinY0
        right, bottom = region.RegionLocationMaxX1, region.RegionLocationMaxY1
        box = Box(x, y, right - x + 1, bottom - y + 1).clip((dataset.Rows, dataset.Columns))
        if box is None or right >= dataset.Columns + OVERHANG or bottom >= dataset.Rows + OVERHANG:
            return []
        deltas = [10 * abs(region.get(f"PhysicalDelta{axis}", 0)) for axis in "YX"]
        metric = region.get("PhysicalUnitsXDirection") == CENTIMETRES
        panes.append(Pane(box, positive_pair(deltas) if metric else None))
    return panes


def placements_of(frames: Sequence[Frame]) -> np.ndarray | None:
    """See `Stack.placements`. None unless every frame has a position."""
    placements = np.tile(np.eye(4), (len(frames), 1, 1))
    for placement, (dataset, index) in zip(placements, frames, strict=True):
        position = functional_group(dataset, "PlanePositionSequence", index)
        orientation = functional_group(dataset, "PlaneOrientationSequence", index)
        corner, cosines = (
            position.get("ImagePositionPatient"),
            orientation.get("ImageOrientationPatient"),
        )
        spacing = pixel_spacing(dataset, index) or (1.0, 1.0)
        if not (corner and cosines):
            return None
        along_row, along_column = np.array(cosines, float).reshape(2, 3)
        normal = np.cross(along_row, along_column)
        placement[:3] = np.column_stack(
            [along_column * spacing[0], along_row * spacing[1], normal, np.array(corner, float)]
        )
    if not (np.abs(np.linalg.det(placements)) > 1e-12).all():
        return None
    steps = np.diff(np.sort(placements[:, :3, 3] @ placements[0, :3, 2]))
    steps = steps[steps > SAME_PLACE]
    declared = functional_group(frames[0][0], "PixelMeasuresSequence", 0).get("SliceThickness")
    # Use the smallest step, so that slices beside a gap do not seem thicker.
    placements[:, :3, 2] *= steps.min() if len(steps) else abs(float(declared or 0)) or 1
    return LPS_TO_RAS @ placements


def phases_of(frames: Sequence[Frame], placements: np.ndarray | None) -> np.ndarray | None:
    """Each frame's phase: its order among frames at its position. A single position is a cine loop."""
    if placements is None:
        return None
    places = np.round(placements[:, :3].reshape(len(frames), -1) / SAME_PLACE).astype(int)
    place_of = np.unique(places, axis=0, return_inverse=True)[1].ravel()
    if place_of.max() + 1 in (1, len(frames)):
        return None
    times = np.array([[_time(frame, key) for key in TIME_ORDER] for frame in frames])
    # A number that all of a phase's slices share still holds where a slice is missing.
    most = np.bincount(place_of).max()
    for column in times.T:
        values, phases = np.unique(column, return_inverse=True)
        if len(values) == most and len(set(zip(phases, place_of, strict=True))) == len(frames):
            return phases
    order = np.lexsort((*times.T[::-1], place_of))
    turns = np.arange(len(frames)) - np.searchsorted(place_of[order], place_of[order])
    return turns[np.argsort(order)]


def _time(frame: Frame, key: str) -> float:
    dataset, index = frame
    value = functional_group(dataset, "FrameContentSequence", index).get(key)
    try:
        return float(value)
    except TypeError, ValueError:
        return 0.0
