"""What YOLO and COCO data sets have in common."""

import re
from collections.abc import Sequence
from pathlib import Path

from lesionboard.data.case import Entry
from lesionboard.data.detached import with_data_files
from lesionboard.data.listing import SPLITS, Listing
from lesionboard.data.readers.file_names import filed_as_mask, is_image, owner

UNANNOTATED = "unannotated"  # the label of an image with no annotation
ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9A-Za-z]+")


def images_among(files: Sequence[Path], root: Path) -> list[Path]:
    def is_mask(path: Path) -> bool:
        return filed_as_mask(path.relative_to(root)) or owner(Path(path.name))[1]

    return [path for path in files if not is_mask(path) and is_image(path)]


def side_of(relative: Path) -> str | None:
    """The split, from a name such as `valid`, `train2017` or `instances_test`. The innermost wins."""
    words = re.findall("[a-z]+", relative.as_posix().casefold())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def unannotated(listing: Listing, root: Path, image: Path, side: str | None) -> Entry:
    """The image's entry before any annotation. Its file joins the listing."""
    place = image.relative_to(root).as_posix()
    listing.files |= with_data_files(place, image)
    # Roboflow's augmented copies of one picture are too unlike to be found as duplicates.
    original = ROBOFLOW_COPY.fullmatch(image.stem)
    return Entry(
        image=place,
        path=str(image),
        label=UNANNOTATED,
        split=side,  # type: ignore[arg-type]
        same_person_as=f"original/{original[1]}" if original else None,
    )


def settle_split(entries: Sequence[Entry]) -> None:
    """Most exports have no test part with annotations. The study then draws its own."""
    if not any(entry.split == "test" and entry.label != UNANNOTATED for entry in entries):
        for entry in entries:
            entry.split = None
