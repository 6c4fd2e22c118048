"""From the images of an examination to the terms of its one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import median_low
from typing import Any, Literal

import numpy as np

from lesionboard.data.clinical import Kind, Value
from lesionboard.features.enhancement import Brightness
from lesionboard.inference.additive import Terms
from lesionboard.inference.steps.operations import log, softmax

Pooling = Literal["mean", "mean_log_odds", "most_suspicious", "learned"]


@dataclass(frozen=True)
class Evidence:
    """What one image brings to its examination."""

    probabilities: np.ndarray  # calibrated, and without the clinical variables
    view: str = ""
    brightness: Brightness | None = None
    clinical: Mapping[str, Value] = field(default_factory=dict)


Images = Sequence[Evidence]


def image_terms(
    examinations: Sequence[Images], pooling: Pooling, views: Sequence[str], positive: int | None
) -> Terms:
    pooled = np.array([_pooled(images, pooling, positive) for images in examinations])
    learnt = views if pooling == "learned" else ()
    by_view = [{v: [i for i in images if i.view == v] for v in learnt} for images in examinations]
    kinds: dict[str, Kind] = dict.fromkeys(_measures(dict.fromkeys(learnt, ())), "number")
    terms = Terms.of(pooled, [_measures(each) for each in by_view], kinds)
    # A single image keeps its own answer, and several that agree may be surer than any one.
    terms.share = np.array([1 - 1 / len(images) for images in examinations])
    for view in learnt:
        own = [
            _pooled(each[view], pooling, positive) if each[view] else together
            for each, together in zip(by_view, pooled, strict=True)
        ]
        terms.shifts[view] = log(np.array(own)) - terms.start
    return terms


def _pooled(images: Images, pooling: Pooling, positive: int | None) -> np.ndarray:
    shares = np.array([image.probabilities for image in images])
    if pooling == "mean":
        return shares.mean(axis=0)
    if pooling == "most_suspicious":
        return shares[shares[:, positive].argmax()]
    return softmax(log(shares).mean(axis=0))


def _measures(by_view: Mapping[str, Images]) -> dict[str, float]:
    """The lesion's contrast in each view, and its changes between views; NaN where one is missing."""
    measured = {}
    for view, images in by_view.items():
        known = [image.brightness for image in images if image.brightness]
        measured[view] = Brightness(*(np.mean(known, axis=0) if known else [np.nan] * 2))
    measures = {f"contrast in {view}": own.contrast for view, own in measured.items()}
    for (first, before), (second, after) in combinations(measured.items(), 2):
        measures[f"contrast from {first} to {second}"] = after.contrast - before.contrast
        measures[f"signal from {first} to {second}"] = after.signal - before.signal
    return measures


def shared_values(images: Images) -> dict[str, Value]:
    """An examination's clinical values, which need stand in only one of its rows."""
    given: dict[str, list[Any]] = {}
    for image in images:
        for name, value in image.clinical.items():
            given.setdefault(name, []).append(value)
    return {name: median_low(values) for name, values in given.items()}
