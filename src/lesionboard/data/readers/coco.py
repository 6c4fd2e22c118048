"""COCO data sets: JSON files that list images, categories and annotations."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from lesionboard.data.case import Entry
from lesionboard.data.decode import open_stack
from lesionboard.data.listing import SPLITS, Listing, unusable
from lesionboard.data.readers.boxes import box_round, pixel_box
from lesionboard.data.readers.detection import images_among, side_of, unannotated
from lesionboard.data.table import tidy
from lesionboard.errors import DataError

ANNOTATIONS = "annotations"
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass
class Document:
    path: Path
    images: list[dict[str, Any]]
    categories: dict[str, str]  # by id
    annotations: dict[str, list[dict[str, Any]]]  # by image id


def root_of(file: Path) -> Path:
    """The folder under which a COCO file's images lie."""
    return file.parent.parent if file.parent.name.casefold() == ANNOTATIONS else file.parent


def read_coco(root: Path, files: Sequence[Path], only: Path | None = None) -> Listing | None:
    """None if the folder has no COCO file. `only` is the one file to read."""
    documents = [_read(only)] if only else _documents_among(root, files)
    if not documents:
        return None
    images = images_among(files, root)
    by_name = defaultdict(list)
    for image in images:
        by_name[image.name.casefold()].append(image)
    listing, listed_in = Listing(), dict[Path, Path]()
    for document in documents:
        place = document.path.relative_to(root)
        listing.files[place.as_posix()] = document.path
        for record in document.images:
            name = record["file_name"]
            try:
                image = _find(name, document.path, root, by_name)
                first = listed_in.setdefault(image, document.path)
                if first != document.path:
                    raise DataError(f"{first.name} lists it too: give the path of one of the files")
                side = side_of(place.with_suffix("")) or side_of(image.parent.relative_to(root))
                entry = unannotated(listing, root, image, side)
                _check_size(record, image)
            except DataError as error:
                listing.problems.append(unusable(name, error, place.as_posix()))
                continue
            annotations = document.annotations.pop(str(record["id"]), [])
            if not annotations:
                listing.entries.append(entry)
            for annotation in annotations:
                try:
                    listing.entries.append(_annotated(entry, annotation, document))
                except DataError as error:
                    listing.problems.append(unusable(name, error, place.as_posix()))
        for unknown in document.annotations.keys() - {str(r["id"]) for r in document.images}:
            cause = "it has annotations but is not among `images`: export the file again"
            listing.problems.append(unusable(f"image {unknown}", cause, place.as_posix()))
    if not only:
        unlisted = [image for image in images if image not in listed_in]
        listing.entries += [unannotated(listing, root, image, None) for image in unlisted]
    return listing


def _documents_among(root: Path, files: Sequence[Path]) -> list[Document]:
    candidates = [file for file in files if file.suffix.lower() == ".json"]
    if usual := [
        file
        for file in candidates
        if file.name.lower().endswith(".coco.json") or file.name.lower().startswith("instances")
    ]:
        return list(map(_read, usual))
    stems = {file.with_suffix("") for file in files if file.suffix.lower() != ".json"}
    documents = []
    for file in candidates:
        folders = {part.casefold() for part in file.relative_to(root).parts[:-1]}
        # A file with an image's name is that image's mask.
        if folders <= {ANNOTATIONS, *SPLITS} and file.with_suffix("") not in stems:
            with suppress(DataError):
                documents.append(_read(file))
    return documents


def _read(path: Path) -> Document:
    try:
        content = json.loads(path.read_bytes())
        images = [i | {"id": i["id"], "file_name": str(i["file_name"])} for i in content["images"]]
        categories = {str(each["id"]): str(each["name"]) for each in content["categories"]}
        annotations = defaultdict(list)
        for annotation in content.get(ANNOTATIONS, []):
            annotations[str(annotation["image_id"])].append(annotation)
    except MALFORMED as error:
        raise DataError(
            f"{path.name} is not COCO, with `images`, `categories` and `annotations`: export it again"
        ) from error
    if len({str(image["id"]) for image in images}) < len(images):
        raise DataError(f"{path.name} gives two images one id: export it again")
    return Document(path, images, categories, annotations)


def _find(name: str, file: Path, root: Path, by_name: Mapping[str, list[Path]]) -> Path:
    """Find an image's file. Splits often reuse names, so a match in another split is ignored."""
    written = PureWindowsPath(name.casefold())
    side, part = side_of(file.relative_to(root)), file.stem.casefold().rpartition("_")[2]

    def folders(image: Path) -> list[str]:
        return [folder.casefold() for folder in image.relative_to(root).parts[:-1]]

    def nearness(image: Path) -> tuple[bool, int, bool]:
        shared = zip(reversed(folders(image)), reversed(written.parts[:-1]), strict=False)
        return image == file.parent / name, sum(a == b for a, b in shared), part in folders(image)

    found = [
        image
        for image in by_name.get(written.name, [])
        if image.is_relative_to(root_of(file))
        and (side is None or side_of(image.parent.relative_to(root)) in (None, side))
    ]
    if not found:
        raise DataError("the image does not exist: add it, or export the set again")
    best, *others = sorted(found, key=nearness, reverse=True)
    if others and nearness(others[0]) == nearness(best):
        raise DataError(f"it could be {best} or {others[0]}: write its whole path")
    return best


def _check_size(record: Mapping[str, Any], image: Path) -> None:
    stated = record.get("height"), record.get("width")
    if all(isinstance(side, int | float) and side > 0 for side in stated):
        height, width = open_stack(image).shape
        if stated != (height, width):
            raise DataError(
                f"it was annotated at {stated[1]} x {stated[0]} and is {width} x {height}: "
                "export images and annotations together"
            )


def _annotated(entry: Entry, annotation: Mapping[str, Any], document: Document) -> Entry:
    category = document.categories.get(str(annotation.get("category_id")))
    if not category:
        raise DataError("an annotation's category has no name: add it to `categories`")
    outline = annotation.get("segmentation")
    try:
        box = None
        if any(annotation.get("bbox") or ()):
            box = pixel_box(*map(float, annotation["bbox"]))
        elif outline and isinstance(outline, list):
            points = [float(value) for polygon in outline for value in polygon]
            box = box_round(points[::2], points[1::2])
    except MALFORMED as error:
        raise DataError(
            "an annotation's `bbox` or polygon is not numbers: export it again"
        ) from error
    entry = replace(entry, label=tidy(category), box=box)
    return replace(entry, masks=(str(document.path),), mask_label=category) if outline else entry
