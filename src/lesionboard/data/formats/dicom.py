"""DICOM stills, cine loops and series."""

import io
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array
from pydicom.uid import DeflatedExplicitVRLittleEndian, ImplicitVRLittleEndian

from lesionboard.data.case import Box
from lesionboard.data.formats.base import Stack, inflate
from lesionboard.errors import DataError

TWO_DIMENSIONAL = 1  # Region Spatial Format
CENTIMETRES = 3  # Physical Units
META_START = 144  # preamble, prefix and the element that gives the file meta's length


class Dicom(Stack):
    def __init__(self, content: bytes) -> None:
        meta_end = META_START + int.from_bytes(content[META_START - 4 : META_START], "little")
        if DeflatedExplicitVRLittleEndian.encode() in content[META_START:meta_end]:
            inflate(content[meta_end:], -zlib.MAX_WBITS)  # pydicom would inflate without a limit
        self.dataset = dataset = pydicom.dcmread(io.BytesIO(content), force=True)
        if "Rows" not in dataset:
            raise DataError("it is DICOM but holds no picture: leave it out")
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        super().__init__(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
        self.patient = str(dataset.get("PatientID") or "").strip() or None
        self._read_geometry()

    def frame(self, index: int) -> np.ndarray:
        dataset = self.dataset
        pixels = pixel_array(dataset, index=index)  # YBR arrives as RGB
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            colours = apply_color_lut(pixels, dataset)[..., :3]
            return colours if colours.max() > 255 else colours.astype(np.uint8)
        if pixels.ndim == 3:
            return pixels
        pixels = apply_modality_lut(pixels, self._group("PixelValueTransformationSequence", index))
        pixels = _apply_voi(pixels, self._group("FrameVOILUTSequence", index))
        # An INVERSE Presentation LUT Shape restates MONOCHROME1; it is no second inversion.
        if dataset.PhotometricInterpretation == "MONOCHROME1":
            pixels = np.invert(pixels) if pixels.dtype.kind in "ui" else -pixels
        return pixels

    def lesion(self, index: int) -> np.ndarray:
        pixels = pixel_array(self.dataset, index=index)
        return (pixels.max(axis=2) if pixels.ndim == 3 else pixels) > 0

    def _group(self, sequence: str, index: int) -> Dataset:
        """Where an enhanced multi-frame file keeps a frame's attributes; else the top level."""
        for groups, item in (("PerFrame", index), ("Shared", 0)):
            items = self.dataset.get(f"{groups}FunctionalGroupsSequence") or []
            if item < len(items) and items[item].get(sequence):
                return items[item].get(sequence)[0]
        return self.dataset

    def _read_geometry(self) -> None:
        dataset = self.dataset
        spacing = self._group("PixelMeasuresSequence", 0).get("PixelSpacing")
        spacing = spacing or dataset.get("ImagerPixelSpacing")
        regions = [
            region
            for region in dataset.get("SequenceOfUltrasoundRegions") or []
            if region.get("RegionSpatialFormat") == TWO_DIMENSIONAL
        ]
        if regions:
            x = min(region.RegionLocationMinX0 for region in regions)
            y = min(region.RegionLocationMinY0 for region in regions)
            right = max(region.RegionLocationMaxX1 for region in regions)
            bottom = max(region.RegionLocationMaxY1 for region in regions)
            self.crop = Box(x, y, right - x + 1, bottom - y + 1).clip(self.shape)
            if regions[0].get("PhysicalUnitsXDirection") == CENTIMETRES:
                spacing = [10 * abs(regions[0].get(f"PhysicalDelta{axis}", 0)) for axis in "YX"]
        if pair := _positive_pair(spacing):
            self.spacing = pair
        if pair := pair or _positive_pair(dataset.get("PixelAspectRatio")):
            self.aspect = pair[0] / pair[1]


class Series(Stack):
    """A folder of single-frame DICOM files, in order of position along the slices' normal."""

    def __init__(self, files: list[Path]) -> None:
        headers = {
            file: pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files
        }
        headers = {file: header for file, header in headers.items() if "Rows" in header}
        kinds = {(h.get("SeriesInstanceUID"), h.Rows, h.Columns) for h in headers.values()}
        if len(kinds) != 1:
            raise DataError(f"the folder holds {len(kinds)} DICOM series: give a folder with one")
        for file, header in headers.items():
            if int(header.get("NumberOfFrames") or 1) > 1:
                raise DataError(f"{file.name} in the folder has several frames: name that file")
        self.files = sorted(headers, key=lambda file: _position(headers[file]))
        first = Dicom(self.files[0].read_bytes())
        super().__init__(len(self.files), *first.shape)
        self.spacing, self.aspect = first.spacing, first.aspect
        self.crop, self.patient = first.crop, first.patient
        self.affine = _affine([headers[file] for file in self.files], self.spacing)

    def frame(self, index: int) -> np.ndarray:
        return Dicom(self.files[index].read_bytes()).frame(0)

    def lesion(self, index: int) -> np.ndarray:
        return Dicom(self.files[index].read_bytes()).lesion(0)


def _positive_pair(values: Any) -> tuple[float, float] | None:
    if isinstance(values, list | MultiValue) and len(values) == 2 and min(values) > 0:
        return float(values[0]), float(values[1])
    return None


def _first(value: Any) -> float:
    return float(value[0] if isinstance(value, MultiValue) else value)


def _apply_voi_table(pixels: np.ndarray, dataset: Dataset) -> np.ndarray:
    # pydicom holds its indices in the entries' type, so those of an 8-bit table would wrap at 256.
    table = dataset.VOILUTSequence[0]
    entries, first, bits = table.LUTDescriptor
    table.LUTDescriptor = [entries, first, 16]
    looked_up = apply_voi(np.rint(pixels).astype(np.int32), dataset)
    table.LUTDescriptor = [entries, first, bits]
    return looked_up.astype(np.uint8) if bits == 8 else looked_up


def _apply_voi(pixels: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The first VOI table, else the first window."""
    if dataset.get("VOILUTSequence"):
        return _apply_voi_table(pixels, dataset)
    if dataset.get("WindowCenter") is None or not dataset.get("WindowWidth"):
        return pixels
    # pydicom's own windowing needs the top-level data set, which enhanced files leave empty.
    centre, width = _first(dataset.WindowCenter), _first(dataset.WindowWidth)
    function = dataset.get("VOILUTFunction") or "LINEAR"
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    offset = (pixels.astype(np.float32) - centre) / max(width, 1e-6)
    unit = 0.5 + np.tanh(2 * offset) / 2 if function == "SIGMOID" else np.clip(offset + 0.5, 0, 1)
    return np.rint(unit * 65535).astype(np.uint16)


def _placement(header: Dataset) -> tuple[np.ndarray, np.ndarray] | None:
    if header.get("ImagePositionPatient") and header.get("ImageOrientationPatient"):
        directions = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        return np.array(header.ImagePositionPatient, float), directions
    return None


def _position(header: Dataset) -> tuple[float, int]:
    placement = _placement(header)
    depth = float(placement[0] @ np.cross(*placement[1])) if placement else 0.0
    return depth, int(header.get("InstanceNumber") or 0)


def _affine(headers: list[Dataset], spacing: tuple[float, float] | None) -> np.ndarray | None:
    first, last = _placement(headers[0]), _placement(headers[-1])
    if not (first and last and spacing):
        return None
    origin, (along_row, along_column) = first
    step = (last[0] - origin) / (len(headers) - 1) if len(headers) > 1 else np.cross(*first[1])
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_column * spacing[0], along_row * spacing[1], step, origin])
    return np.diag([-1, -1, 1, 1]) @ affine  # DICOM's LPS to NIfTI's RAS
