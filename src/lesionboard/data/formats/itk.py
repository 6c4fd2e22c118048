"""NRRD, with 3D Slicer's segmentations, and MetaImage."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesionboard.data.formats.base import LPS_TO_RAS, check_size
from lesionboard.data.formats.isolation import isolated
from lesionboard.data.formats.volume import Volume
from lesionboard.errors import DataError


class Segment(NamedTuple):
    name: str
    layer: int
    value: int


class ItkVolume(Volume):
    segments: list[Segment]  # Slicer's; its layers of overlapping segments arrive as phases


def open_itk(source: Path | bytes, is_nrrd: bool) -> ItkVolume:
    reader = "NrrdImageIO" if is_nrrd else "MetaImageIO"
    if isinstance(source, Path) and source.suffix.lower() in (".nrrd", ".nhdr", ".mha", ".mhd"):
        return _volume(*isolated(_read, str(source.resolve()), reader))
    content = source.read_bytes() if isinstance(source, Path) else source
    if _names_another_file(content, is_nrrd):
        raise DataError("its voxels are in another file: save it as one .nrrd or .mha")
    with tempfile.TemporaryDirectory(prefix="lesionboard-") as scratch:  # ITK reads only files
        path = Path(scratch, "volume.nrrd" if is_nrrd else "volume.mha")
        path.write_bytes(content)
        return _volume(*isolated(_read, str(path), reader))


def _names_another_file(content: bytes, is_nrrd: bool) -> bool:
    """An upload must never make the service read a file of its own."""
    if is_nrrd:
        return bool(re.search(rb"(?i)data ?file\s*:", content))
    named = re.findall(rb"ElementDataFile([^\n]*)", content)
    return not named or any(value.strip(b" =\t\r") != b"LOCAL" for value in named)


def _read(path: str, image_io: str) -> tuple[np.ndarray, np.ndarray, int, dict[str, str]]:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
        width, height, *rest = reader.GetSize()
        components = reader.GetNumberOfComponents()
        check_size(int(np.prod(rest, dtype=object)) * components, height, width)
        image = reader.Execute()
    except RuntimeError as error:  # its text gives the scratch file's path and ITK's source lines
        raise DataError(
            "it is a damaged or incomplete NRRD or MetaImage: export it again"
        ) from error
    size, spatial = image.GetDimension(), min(image.GetDimension(), 3)
    axes = np.reshape(image.GetDirection(), (size, size)) * image.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = axes[:spatial, :spatial]
    affine[:spatial, 3] = image.GetOrigin()[:spatial]
    notes = {k: image.GetMetaData(k) for k in image.GetMetaDataKeys() if k.startswith("Segment")}
    return SimpleITK.GetArrayFromImage(image), affine, components, notes


def _volume(
    array: np.ndarray, affine: np.ndarray, components: int, notes: dict[str, str]
) -> ItkVolume:
    names = [key.removesuffix("Name") for key in notes if re.fullmatch(r"Segment\d+_Name", key)]
    voxels = array.T
    colour = components == 3 and array.dtype == np.uint8 and not names
    if components > 1:
        voxels = np.moveaxis(voxels, 0, -1)
        if voxels.ndim == 3 and not colour:
            voxels = voxels[:, :, None]
    zooms = tuple(np.linalg.norm(affine[:3, :3], axis=0).tolist())
    volume = ItkVolume(voxels, LPS_TO_RAS @ affine, zooms, colour=colour)
    # Before Slicer 4.11, each segment had a layer of its own.
    volume.segments = [
        Segment(
            notes[f"{prefix}Name"],
            int(notes.get(f"{prefix}Layer", prefix.removeprefix("Segment").rstrip("_"))),
            int(notes.get(f"{prefix}LabelValue", 1)),
        )
        for prefix in names
    ]
    return volume
