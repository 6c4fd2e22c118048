"""YOLO data sets: a text file of boxes or polygons for each image."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML, YAMLError

from lesionboard.data.case import Entry
from lesionboard.data.decode import open_stack
from lesionboard.data.listing import SPLITS, Listing, Problem, unusable
from lesionboard.data.readers.boxes import box_round, pixel_box
from lesionboard.data.readers.detection import images_among, side_of, unannotated
from lesionboard.data.readers.file_names import without_suffix
from lesionboard.data.table import tidy
from lesionboard.errors import DataError

YAML_SUFFIXES = (".yaml", ".yml")
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
OVERHANG = 0.1  # of the image, by which an annotation may pass its edge


def read_yolo(root: Path, files: Sequence[Path], settings: Path | None = None) -> Listing | None:
    """None unless some image has a label file, beside class names or in a `labels` folder."""
    texts = {str(f).casefold(): f for f in files if f.suffix.lower() == ".txt"}
    if not texts:
        return None
    label_files = {image: _label_file(root, image, texts) for image in images_among(files, root)}
    if not any(label_files.values()):
        return None
    settings = settings or _settings_in(root, files)
    lists = [file for file in files if file.name.casefold() in NAME_LISTS]
    filed = any(text and text.parent != image.parent for image, text in label_files.items())
    if not (settings or lists or filed):
        return None

    document = _read_settings(settings) if settings else {}
    names = _class_names(document, settings, lists)
    listing = Listing()
    used = [settings, *lists, *label_files.values()]
    listing.files = {file.relative_to(root).as_posix(): file for file in used if file}
    sides = _sides(root, document, listing)
    for image, text in label_files.items():
        relative = image.relative_to(root)
        given = (sides[place] for place in (relative, *relative.parents) if place in sides)
        try:
            entry = unannotated(listing, root, image, next(given, side_of(relative.parent)))
            lines = list(enumerate(_read_text(text).splitlines(), 1)) if text else []
            lines = [(number, line) for number, line in lines if line.strip()]
            shape = open_stack(image).shape if lines else (0, 0)
        except DataError as error:
            listing.problems.append(unusable(relative.as_posix(), error))
            continue
        if not (text and lines):
            listing.entries.append(entry)
            continue
        for number, line in lines:
            try:
                found = _annotated(entry, line, text, shape, names, "kpt_shape" in document)
                listing.entries.append(found)
            except DataError as error:
                listing.problems.append(unusable(entry.image, error, f"{text.name} line {number}"))
    owned = set(filter(None, label_files.values()))
    homes = {text.parent for text in owned} - {root}
    if strays := [
        t for t in texts.values() if t.parent in homes and t not in owned and t not in lists
    ]:
        places = {text.relative_to(root).as_posix(): text for text in strays}
        listing.files |= places
        message = f"{len(places)} label file(s) have no image, such as {min(places)}"
        listing.problems.append(Problem("stray_files", message, list(places)))
    return listing


def _label_file(root: Path, image: Path, texts: Mapping[str, Path]) -> Path | None:
    folders, name = image.relative_to(root).parts[:-1], f"{without_suffix(image.name)}.txt"
    homes = [
        (*folders[:index], "labels", *folders[index + 1 :])
        for index in reversed(range(len(folders)))
        if folders[index].casefold() == "images"
    ]
    keys = (
        str(root.joinpath(*home, name)).casefold()
        for home in (*homes, folders, (*folders, "labels"))
    )
    return next((texts[key] for key in keys if key in texts), None)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path.name} is not UTF-8: save it as that") from error


def _settings_in(root: Path, files: Sequence[Path]) -> Path | None:
    found = [f for f in files if f.parent == root and f.suffix.lower() in YAML_SUFFIXES]
    usual = [file for file in found if file.stem.casefold() in ("data", "dataset")]
    found = usual or [file for file in found if "names" in _read_settings(file)]
    if len(found) > 1:
        raise DataError(f"{root} holds {found[0].name} and {found[1].name}: give the path of one")
    return found[0] if found else None


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        # As text throughout: `01` and `true` may be class names.
        document = YAML(typ="base").load(path.read_bytes())
    except (YAMLError, RecursionError) as error:
        cause = " ".join(str(getattr(error, "problem", None) or error).split())[:120]
        raise DataError(f"{path.name} is not valid YAML ({cause}): correct it") from error
    return document if isinstance(document, dict) else {}


def _class_names(
    document: Mapping[str, Any], settings: Path | None, lists: Sequence[Path]
) -> dict[int, str]:
    """Empty where nothing names the classes."""
    if settings and ("names" in document or not lists):
        names = document.get("names")
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names or ()))
        if (
            not pairs
            or isinstance(names, str)
            or not all(str(number).isdecimal() and isinstance(name, str) for number, name in pairs)
        ):
            raise DataError(f"{settings.name} lists no classes: write names: [benign, malignant]")
        return {int(number): tidy(name) for number, name in pairs}
    versions = {tuple(map(tidy, _read_text(file).strip().splitlines())): file for file in lists}
    if len(versions) > 1:
        first, second, *_ = versions.values()
        raise DataError(f"{first} and {second} list different classes: make them agree")
    return dict(enumerate(next(iter(versions), ())))


def _sides(root: Path, document: Mapping[str, Any], listing: Listing) -> dict[Path, str]:
    """The side of each folder or image that the settings name."""

    def below_root(written: str) -> Path | None:
        # Exports keep the paths of the machine that made them, so only the end may be right.
        parts = [p for p in PurePosixPath(written.replace("\\", "/")).parts if p not in ("..", "/")]
        tails = (Path(*parts[start:]) for start in range(len(parts)))
        return next((tail for tail in tails if os.path.exists(root / tail)), None)

    sides: dict[Path, str] = {}
    # Training comes first, since a folder that is named for both was trained on.
    for key in sorted(document.keys() & SPLITS.keys(), key=lambda key: SPLITS[key] == "test"):
        named = document[key] if isinstance(document[key], list) else [document[key]]
        for place in filter(None, map(below_root, map(str, named))):
            places = [place]
            if place.suffix.lower() == ".txt":
                listing.files[place.as_posix()] = root / place
                lines = _read_text(root / place).splitlines()
                places = list(filter(None, (below_root(line.strip()) for line in lines)))
            for each in places:
                sides.setdefault(each, SPLITS[key])
    return sides


def _annotated(
    entry: Entry,
    line: str,
    file: Path,
    shape: tuple[int, int],
    names: Mapping[int, str],
    has_keypoints: bool,
) -> Entry:
    try:
        class_number, *values = map(float, line.split())
    except ValueError:
        class_number, values = math.nan, []
    if has_keypoints or len(values) == 5:  # the fifth is a detector's confidence
        values = values[:4]
    if not class_number.is_integer() or class_number < 0 or len(values) < 4 or len(values) % 2:
        raise DataError(
            "it is not YOLO: write the class number, then x, y, width, height or a polygon's points"
        )
    number = int(class_number)
    if names and not names.get(number):
        raise DataError(f"class {number} has no name: add it to the list of classes")
    if not all(-OVERHANG <= value <= 1 + OVERHANG for value in values):
        raise DataError("its coordinates are not fractions of the image: write them from 0 to 1")
    xs, ys = [x * shape[1] for x in values[::2]], [y * shape[0] for y in values[1::2]]
    entry = replace(entry, label=names.get(number, str(number)))
    if len(values) == 4:
        return replace(entry, box=pixel_box(xs[0] - xs[1] / 2, ys[0] - ys[1] / 2, xs[1], ys[1]))
    return replace(entry, box=box_round(xs, ys), masks=(str(file),), mask_label=str(number))
