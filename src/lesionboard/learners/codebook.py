"""The codebook of textural microstructures."""

import numpy as np

from lesionboard.features.texture.microstructure import neighbourhoods
from lesionboard.inference.steps.step import Step, step

SAMPLES_PER_CENTRE = 40


def fit_codebook(patches: np.ndarray, size: int, seed: int) -> Step:
    """A linear step whose largest output is the nearest centre. Centres run from dark to bright."""
    from sklearn.cluster import KMeans

    samples = neighbourhoods(patches)
    chosen = np.random.default_rng(seed).integers(len(samples), size=SAMPLES_PER_CENTRE * size)
    samples = samples[chosen]
    clusters = min(size, len(np.unique(samples, axis=0)))
    centres = KMeans(clusters, max_iter=20, random_state=seed).fit(samples).cluster_centers_
    centres = centres[np.argsort(centres.sum(axis=1))]
    return step("linear", weight=centres.T, bias=-(centres**2).sum(axis=1) / 2)
