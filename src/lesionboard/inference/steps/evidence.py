"""Dempster-Shafer fusion, with the single classes and the whole frame as focal sets."""

from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    probabilities: np.ndarray  # (cases, classes); uncommitted mass is shared out evenly
    conflict: np.ndarray
    uncommitted: np.ndarray
    fell_back: np.ndarray  # whether the most credible member was followed


def fuse_evidence(x: np.ndarray, accuracies: np.ndarray, threshold: np.ndarray | float) -> Evidence:
    """`x` holds each member's probabilities in turn: (cases, members * classes)."""
    masses = x.reshape(len(x), len(accuracies), -1) * accuracies[:, None]
    doubt = 1 - accuracies
    # A class survives an intersection when every member gives that class or the whole frame.
    frame = np.full(len(x), doubt.prod())
    single = (masses + doubt[:, None]).prod(axis=1) - frame[:, None]
    agreement = single.sum(axis=1) + frame
    conflict = np.clip(1 - agreement, 0, 1)

    fell_back = (conflict > threshold) | (agreement <= 0)
    chosen = _most_credible(masses[fell_back], doubt)
    single[fell_back] = masses[fell_back, chosen]
    frame[fell_back] = doubt[chosen]
    total = single.sum(axis=1) + frame
    probabilities = (single + frame[:, None] / single.shape[1]) / total[:, None]
    return Evidence(probabilities, conflict, frame / total, fell_back)


def _most_credible(masses: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The member with the least Jousselme distance to the others; in a tie, the more accurate."""
    classes = masses.shape[2]
    distance = np.zeros(masses.shape[:2])
    for member in range(len(doubt)):
        apart, frame_apart = masses - masses[:, member, None], doubt - doubt[member]
        # A class and the whole frame have a Jaccard index of 1 / classes. Masses sum to one, so the
        # summed difference over the classes is minus the difference in the whole frame's mass.
        squared = np.einsum("nmc,nmc->nm", apart, apart) + frame_apart**2 * (1 - 2 / classes)
        distance += np.sqrt(squared / 2)
    return (distance + 1e-9 * doubt).argmin(axis=1)
