"""DATA, whichever form it takes, as a list of entries."""

from contextlib import suppress
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.formats.medmnist import open_archive
from lesionboard.data.labels import unify_labels
from lesionboard.data.listing import Listing, Problem, unusable
from lesionboard.data.opinions import read_opinions
from lesionboard.data.readers.coco import read_coco, root_of
from lesionboard.data.readers.detection import UNANNOTATED, settle_split, side_of
from lesionboard.data.readers.file_names import IMAGE_FOLDERS, IMAGE_SUFFIXES
from lesionboard.data.readers.folders import read_folder
from lesionboard.data.readers.locate import visible_files
from lesionboard.data.readers.sheet_columns import image_keys
from lesionboard.data.readers.sheets import read_sheet
from lesionboard.data.readers.unused_masks import needs_masks
from lesionboard.data.readers.yolo import YAML_SUFFIXES, read_yolo
from lesionboard.data.reading import Reading, patient_in
from lesionboard.data.table import SUFFIXES, NoHeaderError, column_key, one_spelling, read_table
from lesionboard.errors import DataError

NO_LABEL = {"n/a", "#n/a", "na", "nan", "null", "?"}
# MedMNIST archives hold class numbers only.
CLASS_NAMES = {"breastmnist": ("malignant", "normal or benign")}


def read_data(path: Path, reading: Reading, *, labelled: bool = True) -> Listing:
    if not path.exists():
        raise DataError(f"{path} does not exist: check the path")
    source = _sheet_in(path, reading, labelled) or path if path.is_dir() else path
    suffix = source.suffix.lower()
    if source.is_dir() or suffix in (".json", *YAML_SUFFIXES):
        listing = _read_detections(source, reading, labelled) or read_folder(source, labelled)
    elif suffix == ".npz":
        listing = _read_medmnist(source)
    elif suffix in (*SUFFIXES, ".txt"):
        listing, reading = read_sheet(source, reading, labelled)
    elif labelled:
        raise DataError(
            f"{path} is not a label sheet (csv, tsv, xlsx), a folder or a MedMNIST .npz"
        )
    else:
        listing = Listing([Entry(image=str(path), path=str(path))])
    if labelled:
        _name_classes(listing, reading)
        read_opinions(listing.entries, reading, listing.labels)
    if not listing.entries and not any(problem.fatal for problem in listing.problems):
        if listing.left_out:
            causes = ", ".join(listing.left_out)
            raise DataError(f"Every case of {path} is left out ({causes}): see data.labels")
        wanted = "a label sheet, or a folder of images for each class" if labelled else "images"
        raise DataError(f"{path} holds no cases: it needs {wanted}")
    unify_labels(listing.entries)
    lesions = one_spelling(entry.lesion for entry in listing.entries if entry.lesion)
    for entry in listing.entries:
        entry.lesion = lesions.get(entry.lesion or "")
        entry.no_patient_column = reading.no_patient_column
        entry.mask_label = entry.mask_label or reading.mask_label
        if not needs_masks(entry, entry.masks, reading.regions):
            entry.masks = ()
    if pattern := reading.for_images([entry.image for entry in listing.entries]).patient_pattern:
        _patients_from_names(listing, pattern)
    return listing


def _read_detections(source: Path, reading: Reading, labelled: bool) -> Listing | None:
    """A YOLO or COCO data set, or None for any other folder."""
    if source.is_dir():
        files = list(visible_files(source))
        listing = read_coco(source, files) or read_yolo(source, files)
        if listing is None or (_has_one_class(listing) and _has_class_folders(source)):
            return None
    elif source.suffix.lower() == ".json":
        root = root_of(source.absolute())
        listing = read_coco(root, list(visible_files(root)), source.absolute())
    else:
        listing = read_yolo(source.parent, list(visible_files(source.parent)), source)
    if listing is None:
        raise DataError(
            f"{source} has no YOLO labels below it: put it beside the images and labels folders"
        )
    settle_split(listing.entries)
    bare = [entry.image for entry in listing.entries if entry.label == UNANNOTATED]
    if labelled and bare and reading.class_of(UNANNOTATED) == UNANNOTATED:
        listing.entries = [entry for entry in listing.entries if entry.label != UNANNOTATED]
        listing.left_out["no annotation"] = len(bare)
        message = (
            f"{len(bare)} image(s) have no annotation and are left out, such as {bare[0]}: if they "
            f"are normal, use --label {UNANNOTATED}=normal (in a study, set data.labels)"
        )
        listing.problems.append(Problem("no_annotation", message, bare))
    return listing


def _has_one_class(listing: Listing) -> bool:
    return len({entry.label for entry in listing.entries} - {UNANNOTATED}) < 2


def _has_class_folders(folder: Path) -> bool:
    names = {(entry.label or "").casefold() for entry in read_folder(folder, True).entries}
    return sum(not side_of(Path(name)) for name in names - IMAGE_FOLDERS) > 1


def _name_classes(listing: Listing, reading: Reading) -> None:
    listing.labels |= {entry.label or "" for entry in listing.entries}
    classes = {label: reading.class_of(label) for label in listing.labels}
    for entry in listing.entries:
        written = entry.label or ""
        entry.label = classes[written]
        if entry.label is None:
            listing.leave_out_label(written)
    listing.entries = [entry for entry in listing.entries if entry.label is not None]
    for cause, count in listing.left_out.items():
        if cause.startswith("labelled"):
            listing.problems.append(
                Problem("left_out", f"{count} case(s) {cause} are left out, as asked")
            )
    if unlabelled := [e for e in listing.entries if (e.label or "").casefold() in NO_LABEL]:
        message = (
            f"{len(unlabelled)} case(s) have a label such as {unlabelled[0].label!r}, which counts "
            "as a class: if it means no label, set it to null in data.labels"
        )
        listing.problems.append(Problem("no_label", message, [e.image for e in unlabelled]))


def is_label_sheet(path: Path) -> bool:
    """Whether a file is a table about images, and not one of predictions."""
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        with suppress(DataError):
            header = read_table(path, lambda keys: bool(keys & image_keys(Reading())), "").header
            return "prediction" not in header
    return False


def _sheet_in(folder: Path, reading: Reading, labelled: bool) -> Path | None:
    sheets = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in (*SUFFIXES, ".npz") and not path.name.startswith((".", "~$"))
    )
    named = [path for path in sheets if path.stem.casefold() == "labels"]
    # Any other table among unlabelled images may well be earlier predictions.
    found = named or [sheet for sheet in sheets if labelled and _lists_images(sheet, reading)]
    # A table of ids beside class folders or another sheet is more likely notes than labels.
    if not named and found:
        sure = [sheet for sheet in found if _lists_images(sheet, reading, loosely=False)]
        found = sure if sure or _has_class_folders(folder) else found
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise DataError(f"{folder} holds {names}: give the path of the label sheet itself")
    return found[0] if found else None


def _lists_images(sheet: Path, reading: Reading, loosely: bool = True) -> bool:
    """False for a stray table beside class folders: it has no image column, and names no image."""
    if sheet.suffix.lower() == ".npz":
        return True
    endings = tuple(map(column_key, IMAGE_SUFFIXES))
    wanted = image_keys(reading, loosely)

    def about_images(keys: set[str]) -> bool:
        return any(key in wanted or key.endswith(endings) for key in keys)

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


def _patients_from_names(listing: Listing, pattern: str) -> None:
    for entry in listing.entries:
        if not entry.patient:
            entry.patient, entry.same_person_as = patient_in(entry.image, pattern), None
        if not entry.patient:
            cause = "its name does not match the patient pattern: rename it or widen the pattern"
            listing.problems.append(unusable(entry.image, cause))
    listing.entries = [entry for entry in listing.entries if entry.patient]
