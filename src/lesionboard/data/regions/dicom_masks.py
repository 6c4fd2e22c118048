"""DICOM segmentations (SEG) and radiotherapy structure sets (RTSTRUCT)."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
from pydicom import Dataset

from lesionboard.data.formats.base import LPS_TO_RAS, Stack
from lesionboard.data.formats.dicom import Dicom
from lesionboard.data.formats.dicom_pixels import functional_group
from lesionboard.data.regions.alignment import OUTSIDE, aligned
from lesionboard.data.regions.labels import Label, Planes
from lesionboard.data.regions.pixel_masks import pixel_labels, place
from lesionboard.errors import DataError

MAX_COORDINATE = 1e6


def dicom_labels(dataset: Dataset, image: Stack) -> list[Label]:
    if "ROIContourSequence" in dataset:
        return _structures(dataset, image)
    mask = Dicom(dataset)
    if dataset.get("Modality") == "SEG" or "SegmentSequence" in dataset:
        return _segments(mask, image)
    return pixel_labels(mask, image)


def _segments(mask: Dicom, image: Stack) -> list[Label]:
    """Each frame belongs to one segment, or in a label map holds segments' numbers."""
    dataset = mask.dataset
    names = {s.SegmentNumber: s.get("SegmentLabel") for s in dataset.get("SegmentSequence") or []}
    kind = dataset.get("SegmentationType")
    least = (dataset.get("MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 1
    is_label_map = kind == "LABELMAP" or not (kind or _segment_number(dataset, 0))
    # Only the frames' numbers are kept, since every organ's planes could fill the memory.
    frames: dict[int, list[int]] = defaultdict(list)
    for index in range(mask.count):
        stored = mask.stored(index)
        for number in np.unique(stored[stored >= least]).tolist()[: None if is_label_map else 1]:
            frames[number if is_label_map else _segment_number(dataset, index) or 1].append(index)

    def draw(number: int) -> Planes:
        planes = {
            index: mask.stored(index) == number if is_label_map else mask.stored(index) >= least
            for index in frames[number]
        }
        return _placed(mask, planes, image)

    return [Label(partial(draw, number), names.get(number), number) for number in sorted(frames)]


def _segment_number(dataset: Dataset, index: int) -> int | None:
    identity = functional_group(dataset, "SegmentIdentificationSequence", index)
    return identity.get("ReferencedSegmentNumber")


def _placed(mask: Dicom, planes: dict[int, np.ndarray], image: Stack) -> Planes:
    if mask.placements is not None and image.placements is not None:
        # Its frames may be few and far apart, so their distance says nothing of their thickness.
        placements = mask.placements.copy()
        thickness = np.linalg.norm(placements[0, :3, 2])
        limit = np.linalg.norm(image.placements[0, :3, 2])
        one_plane = np.ptp(placements[:, :3, 3], axis=0).max() == 0
        placements[:, :3, 2] *= limit / thickness if one_plane else min(1, limit / thickness)
        return aligned(planes, placements, image)
    if mask.shape != image.shape:
        return place(mask, planes, image)  # which reports the mismatch
    drawn: Planes = {}
    for index, plane in planes.items():
        frame = _source_frame(mask, index, image)
        drawn[frame] = drawn.get(frame, False) | plane
    return drawn


def _source_frame(mask: Dicom, index: int, image: Stack) -> int:
    """For an image with no position in the patient, such as an ultrasound loop."""
    if image.count == 1:
        return 0
    derivation = functional_group(mask.dataset, "DerivationImageSequence", index)
    for source in derivation.get("SourceImageSequence") or []:
        if 1 <= int(source.get("ReferencedFrameNumber") or 0) <= image.count:
            return int(source.ReferencedFrameNumber) - 1
    if mask.count == image.count:
        return index
    raise DataError("its frames name no position or frame of the image: export it again")


def _structures(dataset: Dataset, image: Stack) -> list[Label]:
    if image.placements is None:
        raise DataError("its contours are in patient coordinates, which the image lacks")
    names = {r.ROINumber: r.get("ROIName") for r in dataset.get("StructureSetROISequence") or []}
    labels = []
    for structure in dataset.ROIContourSequence:
        contours = [
            np.array(contour.ContourData, float).reshape(-1, 3)
            for contour in structure.get("ContourSequence") or []
            if contour.get("ContourGeometricType", "CLOSED").startswith("CLOSED")
        ]
        if contours:
            number = int(structure.ReferencedROINumber)
            labels.append(Label(partial(_filled, contours, image), names.get(number), number))
    return labels


def _filled(contours: list[np.ndarray], image: Stack) -> Planes:
    """Each contour goes to the slice that it lies in. One inside another is a hole."""
    assert image.placements is not None
    from_patient = np.linalg.inv(image.placements) @ LPS_TO_RAS
    by_frame = defaultdict(list)
    for contour in contours:
        points = from_patient @ np.column_stack([contour, np.ones(len(contour))]).T
        distance = np.abs(points[:, 2]).max(axis=1)
        frame = int(distance.argmin())
        if distance[frame] <= 0.5:
            corners = points[frame, 1::-1].T.clip(-MAX_COORDINATE, MAX_COORDINATE)
            by_frame[frame].append(np.rint(corners).astype(np.int32))
    planes: Planes = {}
    for frame, outlines in by_frame.items():
        if (plane := cv2.fillPoly(np.zeros(image.shape, np.uint8), outlines, 1)).any():
            planes[frame] = plane.view(bool)
    if not planes:
        raise DataError(OUTSIDE)
    return planes
