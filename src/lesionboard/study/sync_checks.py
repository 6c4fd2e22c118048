"""What a source must pass before it may change the study's copy."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PureWindowsPath

from lesionboard.data.case import Entry
from lesionboard.data.ingest import ingest
from lesionboard.data.listing import Listing
from lesionboard.data.table import SUFFIXES
from lesionboard.errors import DataError

# Removing more than this share of the cases needs confirmation. The count is clamped to the two
# bounds.
REMOVABLE_SHARE = 0.1
ALWAYS_REMOVABLE, MOST_REMOVABLE = 3, 100
BLOCK = 2**20


def is_sheet(place: str) -> bool:
    """Whether the file at this place in a copy lists the cases."""
    return "/" not in place and place.lower().endswith((*SUFFIXES, ".txt", ".npz"))


def unread(listing: Listing) -> list[str]:
    """The images of rows that are listed but gave no case."""
    problems = [p for p in listing.problems if p.fatal or p.kind == "unusable"]
    return [image for problem in problems for image in problem.images or [""]]


def check_replacements(
    name: str, copies: Mapping[Path, Path], offered: Listing, held: Listing
) -> None:
    """`copies` has each changed file of the source, and the file that it would replace."""
    for source, copy in copies.items():
        if _is_cut_short(source, copy):
            raise DataError(
                f"{name}: {source} is cut short, so nothing was synced: copy it to the source "
                f"again, or delete {copy} if it is meant"
            )
    if not (problems := ingest(_using(offered, copies.keys())).problems):
        return
    # If the copy is unreadable too, replacing it loses nothing.
    good = {case.image for case in ingest(_using(held, set(copies.values()))).cases}
    if harmed := [problem for problem in problems if good.intersection(problem.images)]:
        raise DataError(
            f"{name}: {len(harmed)} case(s) changed at the source and can no longer be read, so "
            f"nothing was synced. The first is {harmed[0].message}"
        )


def _using(listing: Listing, files: Collection[Path]) -> list[Entry]:
    paths = {*files, *(file.parent for file in files)}  # a series is a folder
    return [e for e in listing.entries if not paths.isdisjoint(map(Path, (e.path, *e.masks)))]


def _is_cut_short(source: Path, copy: Path) -> bool:
    """Whether the source is only the beginning of the copy. A sheet may lose whole rows."""
    if source.stat().st_size >= copy.stat().st_size:
        return False
    last = b""
    with source.open("rb") as shorter, copy.open("rb") as longer:
        while block := shorter.read(BLOCK):
            if block != longer.read(len(block)):
                return False
            last = block[-1:]
        around_cut = last + longer.read(1)
    if source.suffix.lower() in (".csv", ".tsv", ".txt", ".json"):
        return not any(end in around_cut for end in (b"\n", b"\r", b"\0"))  # UTF-16 ends in zero
    return True


def check_removals(name: str, removed: Collection[Path], offered: Listing, held: Listing) -> None:
    """Stop at large removals: only the user can tell withdrawn cases from a half-copied source."""
    # By file name, since an image that moves to another class is still there.
    listed = _names(unread(offered))
    cases = _names([entry.image for entry in held.entries] + unread(held))
    lost = cases - _names([entry.image for entry in offered.entries]) - listed
    lost |= _with_regions(held) - _with_regions(offered) - listed
    reduced_folders = {path.parent for path in removed}
    lost |= _names([entry.image for entry in held.entries if Path(entry.path) in reduced_folders])
    count, total = (lost.total(), cases.total()) if cases else (len(removed), len(removed))
    if count > min(max(ALWAYS_REMOVABLE, REMOVABLE_SHARE * total), MOST_REMOVABLE):
        raise DataError(
            f"{name}: {count} of its {total} cases, or their regions or slices, are gone from the "
            "source, so nothing was synced: finish copying the source, or confirm with "
            "`lesionboard run --accept-removals`"
        )


def _with_regions(listing: Listing) -> Counter[str]:
    return _names([entry.image for entry in listing.entries if entry.masks or entry.box])


def _names(images: list[str]) -> Counter[str]:
    return Counter(PureWindowsPath(image).name for image in images)  # splits at either slash
