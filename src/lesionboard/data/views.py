"""Views: pure functions from a scan to a model's inputs, shared by training and serving."""

from dataclasses import replace
from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import Field

from lesionboard.data.calipers import LONGEST_SIDE, is_screen, without_calipers
from lesionboard.data.case import Box, Region, Scan, covers
from lesionboard.data.film import remove_film_labels
from lesionboard.data.profile import Profile
from lesionboard.data.reduction import reduced
from lesionboard.data.regions.marks import in_ellipse
from lesionboard.errors import DataError
from lesionboard.spec import Spec

MIN_WINDOW = 4
MAX_WINDOW = 12_000
LARGE_CROP = 2_000_000  # pixels, from which it pays to reduce the whole scan
LEGIBLE_SIDE = 256  # a smaller image is a crop or a thumbnail, with no labels to read
BODY_SHARE = 0.25  # keeps both breasts, or both panes of a split screen
INSIDE = 0.9  # the least share of a sliding window that must lie in the lesion


class View(Spec):
    """How a scan is cropped and resized into a model's inputs. See docs/parameters.md.

    Parameters
    ----------
    kind : {"whole", "lesion", "patch", "sliding"}, default="lesion"
        The whole image, the lesion's box, one fixed patch, or sliding patches.
    size : int, default=224
        The side of each input, in pixels.
    margin : float, default=1.3
        The crop's side as a multiple of the lesion's box.
    square : bool, default=False
        Whether the crop is square.
    min_share : float, default=0
        The smallest crop, as a share of the image's longer side.
    context : float, optional
        The smallest crop in typical lesion sizes, from which the plan sets `min_share`.
    whole_size : int, optional
        The size that the plan uses for large, whole images.
    window : int, default=56
        A patch's side, in the image's pixels.
    window_mm : float, optional
        A patch's side in millimetres.
    zone : {"lesion", "around"}, default="lesion"
        Whether sliding patches lie in the lesion or in the tissue next to it.
    max_patches : int, default=8
        The most sliding patches for one case.
    mask_channel : bool, default=False
        Whether the mask is given as a channel.
    intensity : {"image", "view"}, default="image"
        Whose range the grey levels are scaled by.
    remove_labels : bool or "auto", default=False
        Whether to black out film labels and burned-in text.
    remove_calipers : bool, default=False
        Whether to erase the crosses of calipers.
    reduce_first : bool, default=False
        Whether a very large crop is first averaged in blocks, which is quicker. The plan sets it.

    Examples
    --------
    >>> View(kind="whole").needs, View(margin=2).needs
    ('none', 'box')
    """

    kind: Literal["whole", "lesion", "patch", "sliding"] = "lesion"
    size: int = Field(224, ge=8, le=2048)
    margin: float = Field(1.3, ge=0.1, le=20)
    square: bool = False
    min_share: float = Field(0, ge=0, le=1)  # of the image's longer side
    context: float | None = Field(None, gt=0)  # typical lesions, from which a plan sets min_share
    whole_size: int | None = Field(None, ge=8, le=2048)  # a plan's size for large, whole images
    window: int = Field(56, ge=MIN_WINDOW, le=4096)
    window_mm: float | None = Field(None, gt=0, le=1000)
    zone: Literal["lesion", "around"] = "lesion"
    max_patches: int = Field(8, ge=1, le=1024)
    mask_channel: bool = False
    intensity: Literal["image", "view"] = "image"
    remove_labels: bool | Literal["auto"] = False
    remove_calipers: bool = False
    reduce_first: bool = False

    @property
    def needs(self) -> Region:
        return "mask" if self.mask_channel else "none" if self.kind == "whole" else "box"

    @property
    def ignores_region(self) -> bool:
        """Whether every lesion of a picture gives the same inputs."""
        return self.needs == "none" and self.remove_labels is not True

    @property
    def max_inputs(self) -> int:
        return self.max_patches if self.kind == "sliding" else 1

    def adapted(self, offered: Region) -> Self:
        """The closest view that works when cases have only the `offered` kind of region."""
        if offered == "none" and self.kind != "whole":
            kept = {"size", "whole_size", "intensity", "remove_labels", "remove_calipers"}
            kept.add("reduce_first")
            return type(self)(kind="whole", **self.model_dump(include=kept))
        return self if offered == "mask" else self.model_copy(update={"mask_channel": False})

    def sized(self, profile: Profile) -> Self:
        """A copy with the data-dependent settings filled in."""
        changes: dict[str, Any] = {"context": None, "whole_size": None}
        if self.context and profile.lesion_share:
            changes["min_share"] = round(min(1, self.context * profile.lesion_share), 3)
        if self.kind == "whole" and self.whole_size and profile.side > self.size:
            changes["size"] = self.whole_size
        if self.remove_labels == "auto" and (self.kind != "whole" or profile.side <= LEGIBLE_SIDE):
            changes["remove_labels"] = False
        if profile.side > LONGEST_SIDE:
            changes["reduce_first"] = True
        return self.model_copy(update=changes)

    def describe(self) -> str:
        window = f"{self.window_mm:g} mm" if self.window_mm else f"{self.window}-pixel"
        what = {
            "whole": "the whole image",
            "lesion": f"the lesion's {'square' if self.square else 'box'} times {self.margin:g}",
            "patch": f"a {window} patch",
            "sliding": f"up to {self.max_patches} sliding {window} patches",
        }[self.kind]
        if self.kind == "lesion" and self.min_share:
            what += f", or {self.min_share:.0%} of the image if more,"
        if self.remove_labels:
            what += " without its labels"
        channel = " with the mask as a channel" if self.mask_channel else ""
        return f"{what} at {self.size} pixels{channel}{', calipers erased' * self.remove_calipers}"

    def windows(self, scan: Scan) -> list[Box]:
        """Where each input lies in the scan: the transform back to the image."""
        require_region(scan, self.needs)
        if self.kind == "whole" or scan.box is None:
            return [Box(0, 0, scan.pixels.shape[1], scan.pixels.shape[0])]
        box = scan.box
        if self.kind == "lesion":
            width, height = box.width * self.margin, box.height * self.margin
            if self.square:
                width = max(width, height * scan.aspect)
                height = width / scan.aspect
            least = self.min_share * max(scan.pixels.shape[1], scan.pixels.shape[0] * scan.aspect)
            return [_centred(box, max(width, least), max(height, least / scan.aspect))]
        width = self.window
        if self.window_mm:
            if not scan.spacing:
                raise DataError("the model sizes its views in millimetres: give `spacing`")
            width = self.window_mm / scan.spacing[1]
        centred = _centred(box, width, width / scan.aspect)
        return [centred] if self.kind == "patch" else self._sliding(scan, box, centred)

    def _sliding(self, scan: Scan, box: Box, centred: Box) -> list[Box]:
        found = sliding_windows(scan, box, centred, self.zone, self.max_patches)
        # A lesion smaller than the window still has to be classified.
        return found or [centred]

    def render(self, scan: Scan) -> np.ndarray:
        """(inputs, size, size, 3) of uint8."""
        erase = self.remove_calipers and is_screen(scan)
        scan = self._reduced(scan)
        windows = self.windows(scan)
        if self.remove_labels == "auto":
            # Ignore the box here: sparing it would reveal which cases have one.
            blind = remove_film_labels(replace(scan, box=None), BODY_SHARE)
            scan = replace(scan, pixels=blind.pixels)
        elif self.remove_labels:
            scan = remove_film_labels(scan)
        return np.stack([self._render(scan, window, erase) for window in windows])

    def outlines(self, scan: Scan, region: Region) -> np.ndarray:
        """The lesion in each input, as (inputs, size, size) of bool. A box gives its ellipse."""
        require_region(scan, region)
        scan, found = self._reduced(scan), []
        assert scan.box is not None
        for window in self.windows(scan):
            if region == "mask" and scan.mask is not None:
                found.append(self._mask(scan.mask, window) > 127)
                continue
            box, centres = (
                scan.box.shift(-window.x, -window.y),
                (np.arange(self.size) + 0.5) / self.size,
            )
            across = (centres * window.width - box.x) / box.width
            down = (centres * window.height - box.y) / box.height
            found.append(in_ellipse(across, down))
        return np.stack(found)

    def _reduced(self, scan: Scan) -> Scan:
        """The scan at the coarsest whole scale that leaves two pixels for each of the view's."""
        if not self.reduce_first or self.kind not in ("whole", "lesion") or is_screen(scan):
            return scan
        width, height = self.windows(scan)[0][2:]
        factor = min(width, height, *scan.pixels.shape[:2]) // (2 * self.size)
        return reduced(scan, factor) if factor > 1 and width * height > LARGE_CROP else scan

    def _render(self, scan: Scan, window: Box, erase_calipers: bool) -> np.ndarray:
        inside = window.clip(scan.pixels.shape)
        assert inside is not None
        unit = scan.to_unit(scan.pixels[inside.slices])
        if erase_calipers:
            unit = without_calipers(unit)
        if self.intensity == "view":
            step = max(1, max(unit.shape[:2]) // 128)
            low, high = np.percentile(unit[::step, ::step], [0.5, 99.5]).astype(np.float32)
            unit = np.clip((unit - low) / max(high - low, np.float32(1e-6)), 0, 1)
        picture = self._fit(unit, inside, window)
        if self.mask_channel and scan.mask is not None:
            grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture
            return cv2.merge([grey, grey, self._mask(scan.mask, window)])
        return picture if picture.ndim == 3 else cv2.merge([picture] * 3)

    def _mask(self, mask: np.ndarray, window: Box) -> np.ndarray:
        inside = window.clip(mask.shape)
        assert inside is not None
        return self._fit(mask[inside.slices].astype(np.float32), inside, window)

    def _fit(self, unit: np.ndarray, inside: Box, window: Box) -> np.ndarray:
        """Pad with black where the window crosses the border, and resize."""
        top, left = inside.y - window.y, inside.x - window.x
        bottom, right = window.height - inside.height - top, window.width - inside.width - left
        padded = cv2.copyMakeBorder(unit, top, bottom, left, right, cv2.BORDER_CONSTANT, value=0)
        method = cv2.INTER_AREA if min(padded.shape[:2]) > self.size else cv2.INTER_LINEAR
        resized = cv2.resize(padded, (self.size, self.size), interpolation=method)
        # The offset stops exact halves from rounding differently at different bit depths.
        return cv2.convertScaleAbs(resized, alpha=255, beta=0.001)


def require_region(scan: Scan, needed: Region) -> None:
    if not covers(scan.region, needed):
        wanted = "a `mask`" if needed == "mask" else "a `box` or `mask`"
        cause = scan.no_lesion or f"give {wanted} that is not empty"
        raise DataError(f"the model needs the lesion's region: {cause}")


def _centred(box: Box, width: float, height: float) -> Box:
    width, height = max(round(width), MIN_WINDOW), max(round(height), MIN_WINDOW)
    if max(width, height) > MAX_WINDOW:
        raise DataError(
            f"its view would span {width} x {height} pixels: check `spacing` and the box"
        )
    return Box(box.x + (box.width - width) // 2, box.y + (box.height - height) // 2, width, height)


def sliding_windows(
    scan: Scan, box: Box, window: Box, zone: str, limit: int, allowed: np.ndarray | None = None
) -> list[Box]:
    """Up to `limit` windows, half overlapping, inside the lesion or in the tissue next to it.

    Each lies wholly on `allowed` pixels, if those are given.
    """
    width, height = window.width, window.height
    reach = 0 if zone == "lesion" else 2
    wide = Box(
        box.x - reach * width,
        box.y - reach * height,
        box.width + 2 * reach * width,
        box.height + 2 * reach * height,
    )
    area = wide.clip(scan.pixels.shape)
    if area is None or area.width < width or area.height < height:
        return []
    lesion = np.zeros(scan.pixels.shape[:2], bool)
    lesion[box.slices] = True if scan.mask is None else scan.mask[box.slices]
    ys, xs = np.meshgrid(
        np.arange(
            (area.height - height) % (height // 2) // 2, area.height - height + 1, height // 2
        ),
        np.arange((area.width - width) % (width // 2) // 2, area.width - width + 1, width // 2),
        indexing="ij",
    )

    def share(flags: Any) -> np.ndarray:
        sums = cv2.integral(flags.astype(np.uint8))
        right, bottom = xs + width, ys + height
        return (sums[bottom, right] - sums[ys, right] - sums[bottom, xs] + sums[ys, xs]) / (
            width * height
        )

    if zone == "lesion":
        keep = share(lesion[area.slices]) >= INSIDE
    else:  # the black outside the scanned field is no tissue
        lit = scan.pixels[area.slices] > scan.limits[0]
        keep = (share(lesion[area.slices]) == 0) & (
            share(lit.any(2) if lit.ndim == 3 else lit) >= INSIDE
        )
    if allowed is not None:
        keep &= share(allowed[area.slices]) == 1
    found = [
        Box(area.x + x, area.y + y, width, height)
        for x, y in zip(xs[keep].tolist(), ys[keep].tolist(), strict=True)
    ]
    chosen = np.unique(np.linspace(0, len(found) - 1, min(limit, len(found))).round().astype(int))
    return [found[index] for index in chosen]
