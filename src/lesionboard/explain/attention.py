"""Where a member looks: Grad-CAM, or occlusion where its head has no gradient or it pools over zones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lesionboard.data.case import Box
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.inference.sources.predictor import Replica
from lesionboard.inference.steps.gradient import class_gradient, has_gradient

if TYPE_CHECKING:
    from lesionboard.explain.tail import Tail

OCCLUSION_GRID = 4
ZONE_OCCLUSION_GRID = 12  # finer, since pooling again needs no forward pass


@dataclass
class Attention:
    heat: np.ndarray  # the scan's size, from 0 to 1
    method: str


def attention(inputs: Inputs, replicas: Sequence[Replica], target: int) -> Attention | None:
    """The mean map of the replicas' networks for class `target`; None if they have no network."""
    inputs = inputs.on_one_slice()
    heads = [inputs.engine.step(replica.head) for replica in replicas]
    pooled = any(source.pooling for source, _ in _networks(inputs, replicas[0]))
    if all(map(has_gradient, heads)) and not pooled:
        method, gradients = "Grad-CAM", dict[NetworkSource, np.ndarray]()
        for replica, head in zip(replicas, heads, strict=True):
            gradient = class_gradient(head, replica.features(inputs), target)
            for source, columns in _networks(inputs, replica):
                gradients[source] = gradients.get(source, 0) + gradient[:, columns]
        maps = [(source, _grad_cam(inputs, source, g)) for source, g in gradients.items()]
    else:
        method = "occlusion"
        maps = [
            (source, _occlusion(inputs, replicas[0], source, columns, target))
            for source, columns in _networks(inputs, replicas[0])
        ]
    if not maps:
        return None
    shape = inputs.scan.pixels.shape[:2]
    heats = [_onto_scan(grids, source.view.windows(inputs.scan), shape) for source, grids in maps]
    return Attention(normalised(np.sum(heats, axis=0)), method)


def normalised(heat: np.ndarray) -> np.ndarray:
    return heat / (heat.max() or 1)


def _networks(inputs: Inputs, replica: Replica) -> Iterator[tuple[NetworkSource, slice]]:
    start = 0
    for source in replica.sources:
        width = inputs.features(source).shape[1]
        if isinstance(source, NetworkSource):
            yield source, slice(start, start + width)
        start += width


def _feature_map(inputs: Inputs, source: NetworkSource) -> tuple[np.ndarray, Tail]:
    """The feature map cached by the prediction, without the mirrored inputs."""
    # Pooled zones need no torch, which takes seconds to import.
    from lesionboard.explain.tail import tail_of

    features = source.through(inputs, len(source.parts) - 1)[: len(inputs.features(source))]
    return features, tail_of(source.architecture, source.parts[-1], inputs.engine.blobs)


def _grad_cam(inputs: Inputs, source: NetworkSource, upstream: np.ndarray) -> np.ndarray:
    features, tail = _feature_map(inputs, source)
    return tail.grad_cam(features, upstream)


def _occlusion(
    inputs: Inputs, replica: Replica, source: NetworkSource, columns: slice, target: int
) -> np.ndarray:
    """The log-odds that are lost when a block of the feature maps is replaced by their mean."""
    rows = len(inputs.features(source))
    if pooling := source.pooling:
        maps = [(grid[:rows], weights[:rows]) for grid, weights in source.maps(inputs)]
        blocks = min(ZONE_OCCLUSION_GRID, *(grid.shape[1] for grid, _ in maps))
        pooled = [
            [pooling.pool(variant, weights) for variant in _occluded(grid, np.asarray, blocks)]
            for grid, weights in maps
        ]
        embeddings = np.concatenate(pooled, axis=2)
    else:
        features, tail = _feature_map(inputs, source)
        blocks = min(OCCLUSION_GRID, tail.as_grid(features).shape[1])
        variants = np.concatenate(list(_occluded(features, tail.as_grid, blocks)))
        embeddings = inputs.engine.run(source.architecture, source.parts[-1], variants)
        embeddings = embeddings.reshape(-1, rows, embeddings.shape[1])
    seen = replica.features(inputs)
    x = np.broadcast_to(seen, (*embeddings.shape[:2], seen.shape[1])).copy()
    x[..., columns] += embeddings - embeddings[0]
    shares = inputs.engine.step(replica.head)(x.reshape(-1, x.shape[2]))[:, target]
    odds = np.log((shares + 1e-12) / (1 - shares + 1e-12).clip(1e-12)).reshape(x.shape[:2])
    return (odds[0] - odds[1:]).T.reshape(rows, blocks, blocks)


def _occluded(
    features: np.ndarray, as_grid: Callable[[np.ndarray], np.ndarray], blocks: int
) -> Iterator[np.ndarray]:
    """The features as they are, and then with each block blanked in turn."""
    yield features
    grid = as_grid(features)
    mean = grid.mean(axis=(1, 2), keepdims=True)
    for rows, across in product(np.array_split(np.arange(grid.shape[1]), blocks), repeat=2):
        variant = features.copy()
        as_grid(variant)[:, rows[:, None], across] = mean
        yield variant


def _onto_scan(grids: np.ndarray, windows: list[Box], shape: tuple[int, ...]) -> np.ndarray:
    """Undo each input's resize and crop. Where windows overlap, the hotter one shows."""
    grids = np.maximum(grids, 0).astype(np.float32)
    grids = normalised(grids - grids.min())
    heat = np.zeros(shape, np.float32)
    for grid, window in zip(grids, windows, strict=True):
        if inside := window.clip(shape):
            stretched = cv2.resize(grid, (window.width, window.height))
            visible = stretched[inside.shift(-window.x, -window.y).slices]
            np.maximum(heat[inside.slices], visible, out=heat[inside.slices])
    return heat
