"""What the finder's heads learn from: feature maps of images and close-ups, with their lesions."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from lesionboard.data.case import Box, Case, Scan
from lesionboard.data.regions.marks import lesion_mask
from lesionboard.data.views import View
from lesionboard.inference.finder import FINER
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.maps import feature_maps
from lesionboard.members.features import engine_for
from lesionboard.members.job import Job, Shard, SharedMaps
from lesionboard.members.network import read_network
from lesionboard.members.rows import write_rows
from lesionboard.members.workspace import Workspace
from lesionboard.members.zones import Zones
from lesionboard.tasks.running import report_progress

STORING_MS = 8
# The augmented copies: every other one is mirrored.
ZOOM, STRETCH, SHIFT, LOG_GAMMA = (0.85, 1.5), (0.9, 1.1), 0.08, 0.4
# How far a close-up's box strays from the lesion's, as the first pass's boxes do.
LOG_BOX_SCALE, BOX_SHIFT = 0.4, 0.2

Example = tuple[np.ndarray, np.ndarray]  # a view's pixels, and its lesions from 0 to 255


def stored_examples(job: Job, network: Zones, copies: int) -> SharedMaps:
    source, ms = network.source(job), copies * (STORING_MS + network.network_ms(job))
    tasks = job.per_shard(_store, source, copies, ms=ms, accelerated=True)
    pairs = zip(job.shards, tasks, strict=True)
    return SharedMaps(source, tasks, {c.key: task for shard, task in pairs for c in shard.cases})


def _store(work: Workspace, out: Path, origin: Path, copies: int, shard: Shard) -> None:
    """Each case's maps and the lesion's share of each output point, a row for each copy."""
    network, targets = read_network(origin), []
    view, engine = network.view, engine_for(work, network)
    examples: Callable[..., Iterator[Example]] = _whole if view.kind == "whole" else _close_ups

    def maps_of(case: Case) -> np.ndarray:
        scan, maps, lesions = work.load(case), [], []
        # Seeded by the picture, so that rows with different lesions of it line up.
        random = np.random.default_rng(int(case.digest, 16))
        for image, lesion in examples(scan, view, copies, random):
            inputs = Inputs(scan, engine)
            inputs.once(view, image[None].copy, view)
            maps.append(feature_maps(network, inputs))
            size = (FINER * len(maps[0]),) * 2
            lesions.append(cv2.resize(lesion, size, interpolation=cv2.INTER_AREA))
        targets.append(np.stack(lesions))
        report_progress(1 / len(shard.cases))
        return np.stack(maps)

    write_rows(out, map(maps_of, shard.cases))
    write_rows(out, targets, "targets")
    (out / "keys.json").write_text(json.dumps([case.key for case in shard.cases]))


def _whole(scan: Scan, view: View, copies: int, random: np.random.Generator) -> Iterator[Example]:
    """The image as it is served, and then zoomed and shifted."""
    marked = np.any([lesion_mask(s) for s in scan.findings if s.frame == scan.frame], axis=0)
    size, image = (view.size, view.size), view.render(scan)[0]
    lesions = cv2.resize(marked * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    yield image, lesions
    for copy in range(1, copies):
        scales = np.exp(random.uniform(*np.log(ZOOM))) * np.array([random.uniform(*STRETCH), 1])
        offsets = view.size * (0.5 - scales / 2 + random.uniform(-SHIFT, SHIFT, 2))
        warp = np.column_stack([np.diag(scales), offsets])
        moved = cv2.warpAffine(image, warp, size), cv2.warpAffine(lesions, warp, size)
        yield _varied(moved, copy, random)


def _close_ups(
    scan: Scan, view: View, copies: int, random: np.random.Generator
) -> Iterator[Example]:
    """Crops near the largest lesion. A case with none gets blanks, which are never learnt from."""
    for copy in range(copies):
        if scan.box is None:
            blank = np.zeros((view.size, view.size, 3), np.uint8)
            yield blank, blank[..., 0].copy()
            continue
        sides = np.array(scan.box[2:])
        centre = scan.box[:2] + sides * (0.5 + random.uniform(-BOX_SHIFT, BOX_SHIFT, 2))
        sides = sides * np.exp(random.uniform(-LOG_BOX_SCALE, LOG_BOX_SCALE))
        box = Box(*np.rint([*(centre - sides / 2), *sides]).astype(int).tolist())
        near = replace(scan, mask=lesion_mask(scan), box=box)
        example = view.render(near)[0], view.outlines(near, "mask")[0] * np.uint8(255)
        yield _varied(example, copy, random) if copy else example


def _varied(example: Example, copy: int, random: np.random.Generator) -> Example:
    levels = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-LOG_GAMMA, LOG_GAMMA))
    image, lesions = cv2.LUT(example[0], levels.round().astype(np.uint8)), example[1]
    return (cv2.flip(image, 1), cv2.flip(lesions, 1)) if copy % 2 else (image, lesions)
