"""Folders of images: one folder per class, or plain."""

import re
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.formats.opening import is_dicom_file
from lesionboard.data.listing import SPLITS, Listing, Problem
from lesionboard.data.locate import visible_files
from lesionboard.data.table import tidy

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".gif", ".webp"),
    *(".dcm", ".dicom", ".nii", ".nii.gz"),
)
MASK_NAME = re.compile(r"(.+?)[_ -]mask(?:[_ -]?\d+)?")
MASK_FOLDERS = {"mask", "masks", "segmentation", "segmentations"}
IMAGE_FOLDERS = {"image", "images"}


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) or is_dicom_file(path)


def _owner(relative: Path) -> tuple[tuple[str, ...], bool]:
    """A key that an image and its masks share, and whether the file is a mask."""
    *folders, name = (part.casefold() for part in relative.parts)
    if name.endswith((*IMAGE_SUFFIXES, ".json")):
        name = name.removesuffix(".gz").rpartition(".")[0]
    named = MASK_NAME.fullmatch(name)
    filed = not MASK_FOLDERS.isdisjoint(folders)
    home = [folder for folder in folders if folder not in MASK_FOLDERS | IMAGE_FOLDERS]
    if filed and folders[-1] == "mass":  # beside outlines of the liver itself
        home.pop()
    is_mask = bool(named) or filed or relative.suffix.lower() == ".json"
    return (*home, named[1] if named else name), is_mask


def read_folder(root: Path, labelled: bool) -> Listing:
    images: list[tuple[Path, tuple[str, ...]]] = []
    masks: dict[tuple[str, ...], list[Path]] = {}
    strays = []
    for path in visible_files(root):
        key, is_mask = _owner(path.relative_to(root))
        if not (is_image(path) or path.suffix.lower() == ".json"):
            strays.append(path)
        elif is_mask:
            masks.setdefault(key, []).append(path)
        else:
            images.append((path, key))

    listing = Listing()
    for path, key in images:
        relative = path.relative_to(root)
        folders = list(relative.parts[:-1])
        split = (
            SPLITS[folders.pop(0).casefold()]
            if folders and folders[0].casefold() in SPLITS
            else None
        )
        if labelled and not folders:
            strays.append(path)
            continue
        own_masks = masks.get(key, [])
        listing.entries.append(
            Entry(
                image=relative.as_posix(),
                path=str(path),
                label=tidy(folders[0]) if labelled else None,
                masks=tuple(map(str, own_masks)),
                split=split,  # type: ignore[arg-type]
            )
        )
        listing.files |= {file.relative_to(root).as_posix(): file for file in (path, *own_masks)}

    owners = {key for _, key in images}
    strays += [path for key, paths in masks.items() if key not in owners for path in paths]
    if names := sorted(path.relative_to(root).as_posix() for path in strays):
        message = f"{len(names)} stray file(s) are not used, such as {names[0]}"
        listing.problems.append(Problem("stray_files", message, names))
    return listing
