"""What a file's name and folder say: image or mask, and which belong together."""

import re
from pathlib import Path

from lesionboard.data.formats.opening import is_dicom_file

SEGMENTATION_SUFFIXES = (".seg.nrrd", ".seg.nhdr")
FLAT_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")
IMAGE_SUFFIXES = (
    *FLAT_SUFFIXES,
    *(".tif", ".tiff", ".gif", ".webp", ".dcm", ".dicom", ".nii", ".nii.gz"),
    *(*SEGMENTATION_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd"),
)
MASK_NAME = re.compile(r"(.+?)[_ -]mask(?:[_ -]?\d+)?")
MASK_FOLDERS = {"mask", "masks", "segmentation", "segmentations"}
IMAGE_FOLDERS = {"image", "images"}


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) or is_dicom_file(path)


def without_suffix(name: str) -> str:
    suffix = next((s for s in (*IMAGE_SUFFIXES, ".json") if name.lower().endswith(s)), "")
    return name[: len(name) - len(suffix)]


def filed_as_mask(relative: Path) -> bool:
    """Whether the file is in a mask folder. The innermost image or mask folder decides."""
    folders = (folder.casefold() for folder in reversed(relative.parts[:-1]))
    telling = next((name for name in folders if name in MASK_FOLDERS | IMAGE_FOLDERS), "")
    return telling in MASK_FOLDERS or relative.name.lower().endswith(SEGMENTATION_SUFFIXES)


def owner(relative: Path) -> tuple[tuple[str, ...], bool]:
    """A key that an image and its masks share, and whether the file is a mask."""
    *folders, name = (part.casefold() for part in relative.parts)
    stem = without_suffix(name)
    named = MASK_NAME.fullmatch(stem)
    filed = not MASK_FOLDERS.isdisjoint(folders)
    home = [folder for folder in folders if folder not in MASK_FOLDERS | IMAGE_FOLDERS]
    if filed and folders[-1] == "mass":  # beside outlines of the liver itself
        home.pop()
    is_mask = bool(named) or filed or name.endswith((".json", *SEGMENTATION_SUFFIXES))
    return (*home, named[1] if named else stem), is_mask
