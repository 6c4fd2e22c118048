"""Any mask file, as the lesion's planes on an image's frames."""

import codecs
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionboard.data.formats.base import Stack
from lesionboard.data.formats.opening import FileSource, content_of, head_of, is_dicom, open_file
from lesionboard.data.regions.labels import Label, Planes, choose, listed
from lesionboard.data.regions.levels import NEAR
from lesionboard.data.regions.outlines import json_labels, yolo_labels
from lesionboard.data.regions.pixel_masks import pixel_labels
from lesionboard.runtime import evenly_spaced

SAMPLED_FRAMES, SAMPLED_SIDE = 5, 512
MOST_LABELS = 16


def read_masks(
    masks: Sequence[FileSource], wanted: str | None, image: Stack, name: str
) -> tuple[Planes, str | None]:
    """The union of the chosen labels and, if the masks hold only others, a sentence that says so."""
    union: Planes = {}
    present: list[Label] = []
    for mask in masks:
        labels = _labels_in(mask, image, name)
        present += labels
        for label in choose(labels, wanted):
            for frame, plane in label.draw().items():
                union[frame] = union[frame] | plane if frame in union else plane
    if present and wanted and not union:
        return union, f"its mask has no label {wanted!r}, only {listed(present)}"
    return union, None


def looks_like_mask(source: FileSource) -> bool:
    """Outlines, a segmentation, or pixels with next to none of tissue's mid-tones."""
    head = head_of(source)
    if _is_json(head):
        return True
    if is_dicom(head):
        from lesionboard.data.formats.dicom import read_dataset

        if read_dataset(source).get("Modality") in ("SEG", "RTSTRUCT"):
            return True
    stack = open_file(source)
    frames = (
        np.atleast_3d(stack.frame(i)) for i in evenly_spaced(range(stack.count), SAMPLED_FRAMES)
    )
    stride = 1 + max(stack.shape) // SAMPLED_SIDE
    values = np.nan_to_num([frame[::stride, ::stride].max(axis=2) for frame in frames])
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= MOST_LABELS:
        return True
    shades = (levels.astype(float) - levels[0]) / np.ptp(levels.astype(float))
    dark, middle, bright = np.histogram(shades, [0, NEAR, 1 - NEAR, 1], weights=counts)[0]
    return bool(middle < min(dark, bright) / 2)


def _is_json(head: bytes) -> bool:
    return head.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith((b"[", b"{"))


def _labels_in(mask: FileSource, image: Stack, name: str) -> list[Label]:
    head, suffix = head_of(mask), mask.suffix.lower() if isinstance(mask, Path) else ""
    if is_dicom(head):
        from lesionboard.data.formats.dicom import read_dataset
        from lesionboard.data.regions.dicom_masks import dicom_labels

        return dicom_labels(read_dataset(mask), image)
    if suffix == ".json" or _is_json(head):
        return json_labels(mask, name, image.shape)
    if suffix == ".txt":
        return yolo_labels(content_of(mask).decode("utf-8-sig"), image.shape)
    stack = open_file(mask)
    if stack.placements is not None:  # NiBabel is slow to import, so 2D masks avoid it
        from lesionboard.data.formats.volume import Volume
        from lesionboard.data.regions.volume_masks import volume_labels

        if isinstance(stack, Volume):
            return volume_labels(stack, image)
    return pixel_labels(stack, image)
