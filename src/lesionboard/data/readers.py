"""DATA, whichever form it takes, as a list of entries."""

import re
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.folders import IMAGE_SUFFIXES, read_folder
from lesionboard.data.formats.medmnist import open_archive
from lesionboard.data.listing import Listing, Reading, unusable
from lesionboard.data.sheets import IMAGE_KEYS, read_sheet
from lesionboard.data.table import SUFFIXES, NoHeaderError, column_key, one_spelling, read_table
from lesionboard.errors import DataError

# MedMNIST archives hold class numbers only.
CLASS_NAMES = {"breastmnist": ("malignant", "normal or benign")}


def read_data(path: Path, reading: Reading, *, labelled: bool = True) -> Listing:
    if not path.exists():
        raise DataError(f"{path} does not exist: check the path")
    source = _sheet_in(path, labelled) or path if path.is_dir() else path
    if source.is_dir():
        listing = read_folder(source, labelled)
    elif source.suffix.lower() == ".npz":
        listing = _read_medmnist(source)
    elif source.suffix.lower() in (*SUFFIXES, ".txt"):
        listing = read_sheet(source, reading, labelled)
    elif labelled:
        raise DataError(
            f"{path} is not a label sheet (csv, tsv, xlsx), a folder or a MedMNIST .npz"
        )
    else:
        listing = Listing([Entry(image=str(path), path=str(path))])
    if not listing.entries and not any(problem.fatal for problem in listing.problems):
        wanted = "a label sheet, or a folder of images for each class" if labelled else "images"
        raise DataError(f"{path} holds no cases: it needs {wanted}")
    unify_labels(listing.entries)
    lesions = one_spelling(entry.lesion for entry in listing.entries if entry.lesion)
    for entry in listing.entries:
        entry.lesion = lesions.get(entry.lesion or "")
        entry.no_patient_column = reading.no_patient_column
    if reading.patient_pattern:
        _patients_from_names(listing, re.compile(reading.patient_pattern))
    return listing


def unify_labels(entries: list[Entry]) -> None:
    spelling = one_spelling(entry.label for entry in entries if entry.label)
    for entry in entries:
        entry.label = spelling.get(entry.label or "")


def _sheet_in(folder: Path, labelled: bool) -> Path | None:
    sheets = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in (*SUFFIXES, ".npz") and not path.name.startswith((".", "~$"))
    )
    named = [path for path in sheets if path.stem.casefold() == "labels"]
    # Any other table among unlabelled images may well be earlier predictions.
    found = named or [sheet for sheet in sheets if labelled and _lists_images(sheet)]
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise DataError(f"{folder} holds {names}: give the path of the label sheet itself")
    return found[0] if found else None


def _lists_images(sheet: Path) -> bool:
    """False for a stray table beside class folders: it has no image column, and names no image."""
    if sheet.suffix.lower() == ".npz":
        return True
    endings = tuple(map(column_key, IMAGE_SUFFIXES))

    def about_images(keys: set[str]) -> bool:
        return any(key in IMAGE_KEYS or key.endswith(endings) for key in keys)

    try:
        read_table(sheet, about_images, "")
    except NoHeaderError:
        return False
    return True


def _read_medmnist(path: Path) -> Listing:
    names = CLASS_NAMES.get(path.stem.split("_")[0].casefold())
    listing = Listing(files={path.name: path})
    for part, labels in open_archive(path).labels.items():
        for index, label in enumerate(labels.ravel().tolist()):
            listing.entries.append(
                Entry(
                    image=f"{part}/{index}",
                    path=str(path),
                    label=names[label] if names and label < len(names) else str(label),
                    frame=len(listing.entries),
                    split="test" if part == "test" else "train",
                )
            )
    return listing


def _patients_from_names(listing: Listing, pattern: re.Pattern[str]) -> None:
    for entry in listing.entries:
        if entry.patient:
            continue
        name = entry.image.replace("\\", "/")
        if match := pattern.search(name if "/" in pattern.pattern else name.rpartition("/")[2]):
            entry.patient = match[1] if pattern.groups else match[0]
        if not entry.patient:
            cause = "its name does not match the patient pattern: rename it or widen the pattern"
            listing.problems.append(unusable(entry.image, cause))
