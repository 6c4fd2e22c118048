"""The finder: from an image to the outlines of its lesions, steered by a box or a click if given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from lesionboard.data.case import Box, Region, Scan
from lesionboard.data.regions.marks import Mark, Outline, box_of, filled, lesion_mask, outline_of
from lesionboard.inference.architecture import Part
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.maps import feature_maps
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.inference.sources.predictor import Replica
from lesionboard.spec import Spec

FINER = 4  # a head's output points along each side of a cell of its maps
CONVINCING = 0.5  # the least confidence of a lesion that is reported
# A further lesion must be surer, since a false one can only raise the image's suspicion.
FURTHER_CONFIDENCE, FURTHER_STRENGTH = 0.9, 0.2
MAX_MARKS = 5
SAME_LESION = 0.3  # the overlap of two marks, as a share of the smaller
SMALLEST_SIDE = 4  # pixels
LEAST_DOUBT = 0.01
ROUNDS = 3
SETTLED = 0.85  # the overlap of two rounds' boxes at which drawing again changes little
SUREST = 1e-4  # the least doubt that a map's peak is taken to have
CLICK_CELLS = 1.0  # the radius of a click in the prompt


class Pass(Spec):
    """A frozen network on one view, and the heads that draw a lesion from its maps."""

    network: NetworkSource
    heads: tuple[Part, ...]  # their maps are averaged

    def chances(self, inputs: Inputs) -> np.ndarray:
        """The probability of a lesion at each point of a square grid over the view."""
        maps, scan = feature_maps(self.network, inputs), inputs.scan
        size, side = scan.pixels.shape[1::-1], len(maps)
        prompts = np.zeros((side, side, 2), np.float32)
        if scan.box and self.network.view.kind == "whole":
            prompts[..., 0] = box_cells(np.divide(scan.box, size * 2), side)
        elif scan.click:
            prompts[..., 1] = click_cells(np.divide(np.add(scan.click, 0.5), size), side)
        given = np.concatenate([maps, prompts], axis=2)[None]
        return np.mean([inputs.engine.run_graph(head, given)[0, 0] for head in self.heads], axis=0)


class Finder(Spec):
    whole: Pass  # says where the lesions are
    close: Pass | None  # draws each again, on a close-up
    rounds: int = ROUNDS  # the most close-ups of a lesion, each centred on the last outline
    taught_by: Region
    normal_class: int | None = None  # the class that has no lesion
    usual_confidence: float = CONVINCING  # which nearly all held-out lesions reached
    screens: tuple[Replica, ...] = ()  # each gives the probabilities of normal and of any lesion

    def presence(self, inputs: Inputs) -> float:
        """The confidence of the first mark."""
        return self._rough_marks(inputs)[0].confidence

    def marks(self, inputs: Inputs) -> list[Mark]:
        """The lesions in the image or its frames, strongest first. The first may be unconvincing."""
        marks: list[Mark] = []
        for rough in self._rough_marks(inputs):
            # Two pieces of one lesion may each grow into the whole of it.
            if not _repeats(mark := self._closer(rough, inputs), marks, inputs.scan):
                marks.append(mark)
        return marks

    def _rough_marks(self, inputs: Inputs) -> list[Mark]:
        scan = inputs.scan
        candidates: list[tuple[float, Mark]] = []
        for frame in scan.frames or (scan,):
            whole = inputs.of(frame.alone())
            found = _candidates(self.whole.chances(whole), frame)
            candidates += [(strength, self._screened(mark, whole)) for strength, mark in found]
        candidates.sort(key=lambda pair: (pair[1].confidence < CONVINCING, -pair[0]))
        strongest, marks = candidates[0][0], [candidates[0][1]]
        for strength, mark in candidates[1:]:
            sure = (
                mark.confidence >= FURTHER_CONFIDENCE and strength >= FURTHER_STRENGTH * strongest
            )
            if sure and len(marks) < MAX_MARKS and not _repeats(mark, marks, scan):
                marks.append(mark)
        return marks

    def _screened(self, mark: Mark, whole: Inputs) -> Mark:
        """The peak alone is overconfident, so it is averaged with the screens', as log odds."""
        if not (self.screens and mark.confidence):
            return mark
        screened = np.mean([screen.predict(whole)[1] for screen in self.screens])
        both = np.clip([mark.confidence, screened], SUREST, 1 - SUREST)
        odds = np.sqrt(np.prod(both / (1 - both)))
        return replace(mark, confidence=round(float(odds / (1 + odds)), 4))

    def steered(self, inputs: Inputs) -> Mark:
        """The outline of the lesion in the scan's box, or else at its click."""
        scan = inputs.scan
        height, width = scan.pixels.shape[:2]
        chances = self.whole.chances(inputs)
        if scan.box:
            reach = box_cells(np.divide(scan.box, (width, height) * 2), len(chances))
            chances = chances * (reach > 0)
        found = list(_candidates(chances, scan))
        if scan.box:
            mark = self._closer(max(found, key=lambda pair: pair[0])[1], inputs)
            inside = np.zeros((height, width), bool)
            inside[scan.box.slices] = filled([mark.outline], inside.shape)[scan.box.slices]
            if inside.sum() < SMALLEST_SIDE**2:
                inside = lesion_mask(scan)
            return Mark(outline_of(inside), scan.frame, mark.confidence)
        assert scan.click is not None
        point = tuple(map(float, scan.click))
        nearest = max(
            (mark for _, mark in found),
            key=lambda mark: cv2.pointPolygonTest(np.array(mark.outline, np.int32), point, True),
        )
        return self._closer(nearest, inputs)

    def _closer(self, mark: Mark, inputs: Inputs) -> Mark:
        """The mark as close-ups show it. A round may run away from the lesion, so the outlines vote."""
        if self.close is None:
            return mark
        drawn = [mark]
        while len(drawn) <= self.rounds:
            scan = drawn[-1].on(inputs.scan)
            chances = self.close.chances(inputs.of(scan))
            window = self.close.network.view.windows(scan)[0]
            if not (outline := _traced(chances, CONVINCING, window, scan.pixels.shape)):
                break
            drawn.append(replace(mark, outline=outline))
            if _overlap(box_of(drawn[-2].outline), box_of(outline)) >= SETTLED:
                break
        drawn += drawn[-1:] * (1 + ROUNDS - len(drawn))
        votes = sum(filled([each.outline], scan.pixels.shape).view(np.uint8) for each in drawn)
        agreed = np.asarray(2 * votes >= len(drawn))
        if agreed.any() and _can_be_viewed(voted := outline_of(agreed)):
            return replace(mark, outline=voted)
        return drawn[-1]


def _can_be_viewed(outline: Outline) -> bool:
    return min(box_of(outline)[2:]) >= SMALLEST_SIDE and len(outline) > 2


def _overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    common = first.shift(-second.x, -second.y).clip((second.height, second.width))
    shared = common.width * common.height if common else 0
    return shared / (first.width * first.height + second.width * second.height - shared)


def box_cells(box: Sequence[float] | np.ndarray, side: int) -> np.ndarray:
    """The share of each cell that lies in a box, which is given in shares of the image."""
    edges = np.arange(side + 1)
    across, down = (
        np.diff(edges.clip(start * side, (start + length) * side))
        for start, length in zip(box[:2], box[2:], strict=True)
    )
    return np.outer(down, across)


def click_cells(click: Sequence[float] | np.ndarray, side: int) -> np.ndarray:
    """A blur round a point, which is given in shares of the image."""
    across, down = (
        np.exp(-(((np.arange(side) + 0.5 - at * side) / CLICK_CELLS) ** 2) / 2) for at in click
    )
    return np.outer(down, across)


def _candidates(chances: np.ndarray, scan: Scan) -> Iterator[tuple[float, Mark]]:
    """The strongest connected parts above half of the peak, each with its strength."""
    above = (chances >= chances.max() / 2).view(np.uint8)
    count, numbers = cv2.connectedComponents(above)
    strengths = np.bincount(numbers.ravel(), chances.ravel().astype(float) ** 4, count)
    for number in np.argsort(-strengths[1:], kind="stable")[:MAX_MARKS] + 1:
        own = numbers == number
        alone = np.where(above.view(bool) & ~own, 0, chances).astype(np.float32)
        frame = Box(0, 0, *scan.pixels.shape[1::-1])
        outline = _traced(alone, float(chances.max() / 2), frame, scan.pixels.shape)
        assert outline is not None
        blank = scan.limits[0] == scan.limits[1]
        confidence = 0 if blank else round(float(chances[own].max()), 4)
        yield float(strengths[number]), Mark(outline, scan.frame, confidence)


def _traced(
    chances: np.ndarray, level: float, window: Box, shape: tuple[int, ...]
) -> Outline | None:
    """The outline at that level of a map of `window`, in the image's pixels; None if there is none there.

    Only the part that reaches the level is enlarged. A speck grows to a box that can be viewed.
    """
    points = Box(*cv2.boundingRect((chances >= level).view(np.uint8)))
    scale = np.array(window[2:]) / len(chances)
    corner = np.floor(window[:2] + scale * (np.array(points[:2]) - 1)).astype(int)
    sides = np.ceil(scale * (np.array(points[2:]) + 2)).astype(int) + 1
    part = Box(*corner.tolist(), *sides.tolist()).clip(shape)
    if not points.width or part is None:
        return None
    offsets = (np.subtract(part[:2], window[:2]) + 0.5) / scale - 0.5
    fine = cv2.warpAffine(
        chances,
        np.column_stack([np.diag(1 / scale), offsets]),
        part[2:],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    outline = outline_of(fine >= min(level, fine.max()), part[:2])
    if _can_be_viewed(outline):
        return outline
    box = box_of(outline)
    grown = Box(box.x - 2, box.y - 2, box.width + 4, box.height + 4).clip(shape)
    assert grown is not None
    return outline_of(np.ones((grown.height, grown.width), bool), (grown.x, grown.y))


def _repeats(mark: Mark, earlier: list[Mark], scan: Scan) -> bool:
    """Whether its lesion is marked already, on this frame or another."""
    own = filled([mark.outline], scan.pixels.shape)
    others = filled([m.outline for m in earlier], own.shape)
    return bool((own & others).sum() > SAME_LESION * min(own.sum(), others.sum() or 1))


def with_normal_class(
    shares: np.ndarray, normal: int, classes: int, confidence: float
) -> np.ndarray:
    """A member's probabilities (last axis), joined with the finder's doubt that there is a lesion.

    A member that learnt from outlined lesions has no normal class, and takes the finder's word. One
    that learnt from whole images has its own, and the two are averaged.
    """
    doubt = np.clip(1 - confidence, LEAST_DOUBT, 1 - LEAST_DOUBT)
    absent = np.full((*shares.shape[:-1], 1), doubt)
    if shares.shape[-1] == classes:
        absent = (absent + shares[..., [normal]]) / 2
        shares = np.delete(shares, normal, axis=-1) + 1e-12
    lesions = (1 - absent) * shares / shares.sum(axis=-1, keepdims=True)
    return np.concatenate([lesions[..., :normal], absent, lesions[..., normal:]], axis=-1)
