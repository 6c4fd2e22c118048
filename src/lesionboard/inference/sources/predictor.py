"""A trained member, as a bundle stores it."""

from collections.abc import Sequence

import numpy as np

from lesionboard.data.case import REGIONS, Region
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.kinds import AnySource
from lesionboard.spec import Spec


def side_by_side(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """One case's features from several sources. If they differ in inputs, each is averaged first."""
    if len({len(block) for block in blocks}) > 1:
        blocks = [block.mean(axis=0, keepdims=True) for block in blocks]
    return np.hstack(blocks)


class Replica(Spec):
    """One fitted copy of a member: for a fold, a bag, or the refit on all training cases.

    Parameters
    ----------
    sources : tuple of Source
        The feature sources, whose outputs are concatenated.
    head : str
        The name of the blob that holds the `Step` from features to probabilities.

    Examples
    --------
    >>> replica = Replica(sources=(ShapeSource(),), head="name-of-a-blob")
    >>> replica.sources[0].kind
    'shape'
    """

    sources: tuple[AnySource, ...]
    head: str

    def features(self, inputs: Inputs) -> np.ndarray:
        return side_by_side([inputs.features(source) for source in self.sources])

    def predict(self, inputs: Inputs) -> np.ndarray:
        """The class probabilities, averaged over the case's inputs."""
        return self.from_features(self.features(inputs), inputs.engine)

    def from_features(self, features: np.ndarray, engine: Engine) -> np.ndarray:
        return engine.step(self.head)(features).mean(axis=0)


class Predictor(Spec):
    name: str
    replicas: tuple[Replica, ...]
    accuracy: float  # out of fold

    @property
    def needs(self) -> Region:
        sources = (source for replica in self.replicas for source in replica.sources)
        return max((source.needs for source in sources), key=REGIONS.index)

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.mean([replica.predict(inputs) for replica in self.replicas], axis=0)
