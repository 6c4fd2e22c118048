"""Grouping items that are linked, or that share a key."""

from collections.abc import Iterable, Iterator

import numpy as np


def components(count: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each of `count` items, the lowest index that it is linked to, however indirectly."""
    # Imported here: decoding and predicting import this module, and have no use for it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = np.array(list(links), int).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    _, labels = connected_components(graph, directed=False)
    return np.unique(labels, return_index=True)[1][labels]


def sharing(keys: Iterable[object]) -> Iterator[tuple[int, int]]:
    """Links between the items that have the same key."""
    first: dict[object, int] = {}
    return ((first.setdefault(key, index), index) for index, key in enumerate(keys))


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The indices that carry each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []
