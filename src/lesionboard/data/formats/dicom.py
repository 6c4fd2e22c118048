"""DICOM stills, cine loops and series."""

import io
import zlib
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, ImplicitVRLittleEndian

from lesionboard.data.formats import dicom_geometry as geometry
from lesionboard.data.formats.base import Stack, inflate
from lesionboard.data.formats.dicom_pixels import shown_values, stored_values
from lesionboard.errors import DataError

META_START = 144  # preamble, prefix and the element that gives the file meta's length
ANNOTATIONS = ("SEG", "RTSTRUCT")


def read_dataset(source: Path | bytes) -> Dataset:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(META_START - 4)
        meta = file.read(min(int.from_bytes(file.read(4), "little"), size))
        if DeflatedExplicitVRLittleEndian.encode() in meta:
            inflate(file.read(), -zlib.MAX_WBITS)  # pydicom would inflate without a limit
        file.seek(0)
        dataset = pydicom.dcmread(file, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


class Dicom(Stack):
    def __init__(self, dataset: Dataset) -> None:
        if "Rows" not in dataset:
            raise DataError("it is DICOM but holds no picture: leave it out")
        super().__init__(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
        self.dataset = dataset
        self.patient = str(dataset.get("PatientID") or "").strip() or None
        self.lossy = dataset.get("LossyImageCompression") == "01"
        self.panes = geometry.ultrasound_panes(dataset)
        self.spacing = geometry.pixel_spacing(dataset)
        if pair := self.spacing or geometry.positive_pair(dataset.get("PixelAspectRatio")):
            self.aspect = pair[0] / pair[1]
        # A cine loop gives all its frames one position, which cannot locate them.
        if self.count in (1, len(dataset.get("PerFrameFunctionalGroupsSequence") or [])):
            frames = [(dataset, index) for index in range(self.count)]
            self.placements = geometry.placements_of(frames)
            self.phases = geometry.phases_of(frames, self.placements)

    def frame(self, index: int) -> np.ndarray:
        return shown_values(self.dataset, index)

    def stored(self, index: int) -> np.ndarray:
        return stored_values(self.dataset, index)


class Series(Stack):
    """A folder of single-frame DICOM files, in order of position along the slices' normal."""

    numbers_all_frames = False

    def __init__(self, files: list[Path]) -> None:
        headers = {
            file: pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files
        }
        pictures = {file: header for file, header in headers.items() if "Rows" in header}
        # A segmentation is often saved beside its series.
        headers = {
            f: h for f, h in pictures.items() if h.get("Modality") not in ANNOTATIONS
        } or pictures
        kinds = {(h.get("SeriesInstanceUID"), h.Rows, h.Columns) for h in headers.values()}
        if len(kinds) != 1:
            raise DataError(f"the folder holds {len(kinds)} DICOM series: give a folder with one")
        for file, header in headers.items():
            if int(header.get("NumberOfFrames") or 1) > 1:
                raise DataError(f"{file.name} in the folder has several frames: name that file")
        self.files = sorted(headers, key=lambda file: _position(headers[file]))
        frames = [(headers[file], 0) for file in self.files]
        first = Dicom(frames[0][0])
        super().__init__(len(self.files), *first.shape)
        self.spacing, self.aspect = first.spacing, first.aspect
        self.panes, self.patient = first.panes, first.patient
        self.placements = geometry.placements_of(frames)
        self.phases = geometry.phases_of(frames, self.placements)

    def frame(self, index: int) -> np.ndarray:
        return shown_values(read_dataset(self.files[index]), 0)

    def stored(self, index: int) -> np.ndarray:
        return stored_values(read_dataset(self.files[index]), 0)


def _position(header: Dataset) -> tuple[float, int]:
    corner, cosines = header.get("ImagePositionPatient"), header.get("ImageOrientationPatient")
    depth = 0.0
    if corner and cosines:
        depth = float(np.array(corner, float) @ np.cross(*np.array(cosines, float).reshape(2, 3)))
    return depth, int(header.get("InstanceNumber") or 0)
