"""A case: first as a reader lists it, then with what decoding found, then as pixels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

# The kind of region that a case has, or a member needs. A mask also provides a box.
Region = Literal["none", "box", "mask"]
REGIONS: tuple[Region, ...] = ("none", "box", "mask")


def covers(offered: Region, needed: Region) -> bool:
    return REGIONS.index(offered) >= REGIONS.index(needed)


class Box(NamedTuple):
    """A rectangle in pixels; (x, y) is its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def clip(self, shape: tuple[int, ...]) -> Box | None:
        """The part that lies inside an image of this shape, if any."""
        x, y = max(self.x, 0), max(self.y, 0)
        right, bottom = min(self.x + self.width, shape[1]), min(self.y + self.height, shape[0])
        return Box(x, y, right - x, bottom - y) if right > x and bottom > y else None

    def shift(self, x: int, y: int) -> Box:
        return self._replace(x=self.x + x, y=self.y + y)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


@dataclass(frozen=True)
class Solid:
    """A lesion that a mask volume marks, measured in three dimensions."""

    volume_mm3: float
    surface_mm2: float
    diameter_mm: float  # the longest, between the centres of voxels
    sphericity: float  # 1 for a ball
    elongation: float  # the middle principal axis over the longest
    flatness: float  # the shortest over the longest


class Opinion(NamedTuple):
    """A reader's score or diagnosis."""

    said: str
    rank: float | None  # None for a diagnosis


@dataclass(kw_only=True)
class Entry:
    """One row of a sheet, or one image of a folder."""

    image: str  # as the user wrote it
    path: str
    dataset: str = ""
    shared_ids: bool = False  # whether its patient id means the same person in every data set
    label: str | None = None
    patient: str | None = None
    # The user said there are no ids, so header placeholders are ignored.
    no_patient_column: bool = False
    same_person_as: str | None = None  # the `listed_as` of another view of its lesion
    lesion: str | None = None
    view: str | None = None  # its role in the lesion's examination
    masks: tuple[str, ...] = ()
    mask_label: str | None = None  # which of the masks' labels is the lesion
    organ_mask: str | None = None  # where patches of parenchyma may lie
    box: Box | None = None
    click: tuple[int, int] | None = None  # (x, y) of a point in the lesion
    search_frames: bool = False  # whether a finder chooses the frame when nothing else does
    split: Literal["train", "test"] | None = None
    site: str | None = None
    frame: int | None = None
    phase: str | None = None  # read only where the image has several
    spacing: tuple[float, float] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    opinions: dict[str, Opinion] = field(default_factory=dict)  # by reader

    @property
    def attributes(self) -> dict[str, str]:
        """The columns that may be subgroups or clinical variables."""
        return ({"site": self.site} if self.site else {}) | self.columns

    @property
    def lesion_key(self) -> tuple[str, str] | None:
        """Shared by the views or slices of one lesion. Two patients may each have a lesion 1."""
        return ((self.patient or "").casefold(), self.lesion) if self.lesion else None


@dataclass(kw_only=True)
class Case(Entry):
    """An entry that was decoded successfully, with what decoding found."""

    key: str  # hash of pixels, region and spacing: all that a model can see
    digest: str  # hash of the pixels alone
    signature: str  # see `duplicates.signature`
    width: int
    height: int
    region: Region
    blank: bool
    calipers: bool = False
    findings: int = 1  # separate lesions in its mask
    frames: int = 1
    slices: int = 1  # that are read of its first lesion
    solid: bool = False  # whether that lesion is measured in three dimensions

    @property
    def searchable(self) -> bool:
        """Whether a finder would have to choose the frame, were the region not given."""
        return self.frames > 1 and self.frame is None

    @property
    def person(self) -> str:
        """Who the case belongs to. The views of one lesion agree on it, whatever their headers say."""
        return self.same_person_as or self.listed_as

    @property
    def listed_as(self) -> str:
        """The case's patient id or, if it has none, a key made from its lesion or image."""
        if self.patient:
            return f"{'*' if self.shared_ids else self.dataset}/patient/{self.patient.casefold()}"
        if self.lesion:
            return f"{self.dataset}/lesion/{self.lesion.casefold()}"
        return f"{self.dataset}/image/{self.image}"


@dataclass(frozen=True)
class Scan:
    """What a view reads: one picture and its lesion."""

    pixels: np.ndarray  # (height, width) or (height, width, 3), at native depth
    mask: np.ndarray | None = None  # (height, width) of bool, never empty
    box: Box | None = None
    spacing: tuple[float, float] | None = None  # millimetres between rows, and between columns
    aspect: float = 1.0  # a pixel's height over its width
    origin: tuple[int, int] = (0, 0)  # (x, y) of its corner in the stored frame, if cropped
    frame: int = 0
    others: tuple[Scan, ...] = ()  # the mask's separate, smaller lesions, each on its own frame
    slices: tuple[Scan, ...] = ()  # the same lesion on other frames of its mask volume
    solid: Solid | None = None
    no_lesion: str | None = None  # why a mask that is not empty gave no lesion
    click: tuple[int, int] | None = None
    frames: tuple[Scan, ...] = ()  # those for a finder to search, when nothing chose one
    stored_shape: tuple[int, ...] | None = field(default=None, compare=False)  # before cropping

    def alone(self) -> Scan:
        """The image without its regions."""
        bare = replace(self, mask=None, box=None, click=None, no_lesion=None)
        return replace(bare, others=(), slices=(), solid=None)

    def on_one_slice(self) -> Scan:
        """Each lesion on its largest slice only."""
        return replace(self, slices=(), others=tuple(own.on_one_slice() for own in self.others))

    @property
    def findings(self) -> list[Scan]:
        """A scan for each lesion, largest first."""
        return [self, *self.others]

    @property
    def region(self) -> Region:
        return "mask" if self.mask is not None else "box" if self.box else "none"

    @cached_property
    def limits(self) -> tuple[float, float]:
        return float(self.pixels.min()), float(self.pixels.max())

    def to_unit(self, pixels: np.ndarray) -> np.ndarray:
        """Scale by the whole image's range, so that bit depth makes no difference."""
        low, high = self.limits
        unit = pixels.astype(np.float32)
        unit -= low
        unit /= np.float32(high - low or 1)
        return unit

    def display(self) -> np.ndarray:
        if self.pixels.dtype == np.uint8:
            return self.pixels
        return np.rint(255 * self.to_unit(self.pixels)).astype(np.uint8)
