"""Telling a file's format by its first bytes."""

import re
from pathlib import Path

from lesionboard.data.formats.base import Stack
from lesionboard.data.formats.medmnist import open_archive
from lesionboard.data.formats.raster import Raster

FileSource = Path | bytes  # a file's or a series folder's path, or a file's content
HEAD_BYTES = 132
NIFTI_STARTS = (b"\x1f\x8b", b"\x5c\x01\0\0", b"\0\0\x01\x5c", b"\x1c\x02\0\0", b"\0\0\x02\x1c")
BARE_DICOM_STARTS = (b"\x08\0", b"\x02\0")
METAIMAGE_START = re.compile(rb"\s*(ObjectType|NDims|Comment)\s*=")


def head_of(source: FileSource) -> bytes:
    if isinstance(source, bytes):
        return source[:HEAD_BYTES]
    if source.is_dir():
        return b""
    with source.open("rb") as file:
        return file.read(HEAD_BYTES)


def content_of(source: FileSource) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM" or (head.startswith(BARE_DICOM_STARTS) and head[3:4] == b"\0")


def is_dicom_file(path: Path) -> bool:
    return path.name != "DICOMDIR" and is_dicom(head_of(path))


def open_file(source: FileSource) -> Stack:
    # pydicom and NiBabel take a second to import, so they wait until a file needs them.
    if isinstance(source, Path) and source.is_dir():
        from lesionboard.data.formats.dicom import Series

        return Series([f for f in sorted(source.iterdir()) if f.is_file() and is_dicom_file(f)])
    if isinstance(source, Path) and source.suffix.lower() == ".npz":
        return open_archive(source)
    head = head_of(source)
    if is_dicom(head):
        from lesionboard.data.formats.dicom import Dicom, read_dataset

        return Dicom(read_dataset(source))
    if head.startswith(NIFTI_STARTS):
        from lesionboard.data.formats.nifti import open_nifti

        return open_nifti(content_of(source))
    if head.startswith(b"NRRD") or METAIMAGE_START.match(head):
        from lesionboard.data.formats.itk import open_itk

        return open_itk(source, head.startswith(b"NRRD"))
    return Raster(content_of(source))
