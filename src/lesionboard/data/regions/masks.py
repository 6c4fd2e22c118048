"""Any mask file, as the lesion's planes on an image's frames."""

import codecs
from collections.abc import Sequence
from pathlib import Path

from lesionboard.data.formats.base import Stack
from lesionboard.data.formats.opening import FileSource, content_of, head_of, is_dicom, open_file
from lesionboard.data.regions.labels import Label, Planes, choose, listed
from lesionboard.data.regions.outlines import json_labels, yolo_labels
from lesionboard.data.regions.pixel_masks import pixel_labels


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


def _labels_in(mask: FileSource, image: Stack, name: str) -> list[Label]:
    head, suffix = head_of(mask), mask.suffix.lower() if isinstance(mask, Path) else ""
    if is_dicom(head):
        from lesionboard.data.formats.dicom import read_dataset
        from lesionboard.data.regions.dicom_masks import dicom_labels

        return dicom_labels(read_dataset(mask), image)
    if suffix == ".json" or head.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith((b"[", b"{")):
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
