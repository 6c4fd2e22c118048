"""Textural microstructure co-occurrence: k-means labels of 3 x 3 neighbourhoods, in place of grey."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lesionboard.features.texture.cooccurrence import second_order, third_order
from lesionboard.portable.step import Step, step

SAMPLES_PER_CENTRE = 40
ROWS_AT_ONCE = 512


def _neighbourhoods(patches: np.ndarray) -> np.ndarray:
    return sliding_window_view(patches, (3, 3), axis=(1, 2)).reshape(-1, 9).astype(np.float32) - 128


def fit_codebook(patches: np.ndarray, size: int, seed: int) -> Step:
    """A linear step whose largest output is the nearest centre. Centres run from dark to bright."""
    from sklearn.cluster import KMeans

    samples = _neighbourhoods(patches)
    chosen = np.random.default_rng(seed).integers(len(samples), size=SAMPLES_PER_CENTRE * size)
    samples = samples[chosen]
    clusters = min(size, len(np.unique(samples, axis=0)))
    centres = KMeans(clusters, max_iter=20, random_state=seed).fit(samples).cluster_centers_
    centres = centres[np.argsort(centres.sum(axis=1))]
    return step("linear", weight=centres.T, bias=-(centres**2).sum(axis=1) / 2)


def _named(labels: np.ndarray) -> dict[str, np.ndarray]:
    return second_order(labels, "TMCM") | third_order(labels, "TMCM")


def microstructure_features(patches: np.ndarray, codebook: Step) -> np.ndarray:
    count, height, width = patches.shape
    # The bias rides in the product, which saves a pass over every score.
    weight = np.vstack([codebook.arrays["weight"], codebook.arrays["bias"]])
    rows = np.pad(_neighbourhoods(patches), ((0, 0), (0, 1)), constant_values=1)
    starts = range(0, len(rows), ROWS_AT_ONCE)
    labels = np.concatenate([(rows[s : s + ROWS_AT_ONCE] @ weight).argmax(axis=1) for s in starts])
    return np.array(list(_named(labels.reshape(count, height - 2, width - 2)).values())).T


@cache
def microstructure_names() -> list[str]:
    return list(_named(np.zeros((1, 8, 8), np.uint8)))
