"""Textural microstructure co-occurrence: k-means labels of 3 x 3 neighbourhoods, in place of grey."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lesionboard.features.texture.cooccurrence import second_order, third_order

ROWS_AT_ONCE = 512


def neighbourhoods(patches: np.ndarray) -> np.ndarray:
    return sliding_window_view(patches, (3, 3), axis=(1, 2)).reshape(-1, 9).astype(np.float32) - 128


def _named(labels: np.ndarray) -> dict[str, np.ndarray]:
    return second_order(labels, "TMCM") | third_order(labels, "TMCM")


def microstructure_features(
    patches: np.ndarray, weight: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """A neighbourhood's label is the largest of `neighbourhood @ weight + bias`."""
    count, height, width = patches.shape
    # The bias is folded into the matrix product, which saves a pass over the scores.
    weight = np.vstack([weight, bias])
    rows = np.pad(neighbourhoods(patches), ((0, 0), (0, 1)), constant_values=1)
    starts = range(0, len(rows), ROWS_AT_ONCE)
    labels = np.concatenate([(rows[s : s + ROWS_AT_ONCE] @ weight).argmax(axis=1) for s in starts])
    return np.array(list(_named(labels.reshape(count, height - 2, width - 2)).values())).T


@cache
def microstructure_names() -> list[str]:
    return list(_named(np.zeros((1, 8, 8), np.uint8)))
