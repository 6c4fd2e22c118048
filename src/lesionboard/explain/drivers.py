"""The named features that drove a texture or shape member's answer."""

import numpy as np

from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.predictor import Replica

SHOWN = 5


def driving_features(inputs: Inputs, replica: Replica, target: int) -> dict[str, float]:
    """For each, the probability that `target` loses when the feature takes its training mean."""
    names: dict[int, str] = {}
    start = 0
    for source in replica.sources:
        names.update(enumerate(source.names(), start))
        start += inputs.features(source).shape[1]
    if not names:
        return {}
    head, x, columns = inputs.engine.step(replica.head), replica.features(inputs), list(names)
    variants = np.tile(x, (len(columns), 1, 1))
    variants[np.arange(len(columns)), :, columns] = head.children[0].arrays["centre"][columns, None]
    without = (
        head(variants.reshape(-1, x.shape[1]))[:, target].reshape(len(columns), -1).mean(axis=1)
    )
    lost = head(x)[:, target].mean() - without
    return {
        names[columns[i]]: round(float(lost[i]), 4)
        for i in np.argsort(-lost)[:SHOWN]
        if lost[i] > 0
    }
