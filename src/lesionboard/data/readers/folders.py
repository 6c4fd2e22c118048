"""Folders of images: one folder per class, or plain."""

from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.detached import with_data_files
from lesionboard.data.listing import SPLITS, Listing, Problem, unusable
from lesionboard.data.readers.file_names import is_image, owner
from lesionboard.data.readers.locate import visible_files
from lesionboard.data.table import tidy
from lesionboard.errors import DataError


def read_folder(root: Path, labelled: bool) -> Listing:
    images: list[tuple[Path, tuple[str, ...]]] = []
    masks: dict[tuple[str, ...], list[Path]] = {}
    strays = []
    for path in visible_files(root):
        key, is_mask = owner(path.relative_to(root))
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
        try:
            for file in (path, *own_masks):
                listing.files |= with_data_files(file.relative_to(root).as_posix(), file)
        except DataError as error:
            listing.problems.append(unusable(relative.as_posix(), error))
            continue
        listing.entries.append(
            Entry(
                image=relative.as_posix(),
                path=str(path),
                label=tidy(folders[0]) if labelled else None,
                masks=tuple(map(str, own_masks)),
                split=split,  # type: ignore[arg-type]
            )
        )

    owners = {key for _, key in images}
    strays += [path for key, paths in masks.items() if key not in owners for path in paths]
    if names := sorted(
        {path.relative_to(root).as_posix() for path in strays} - listing.files.keys()
    ):
        message = f"{len(names)} stray file(s) are not used, such as {names[0]}"
        listing.problems.append(Problem("stray_files", message, names))
    return listing
