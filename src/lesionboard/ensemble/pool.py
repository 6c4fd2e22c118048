"""The members that ensembles are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass
class Pool:
    """The members, and their out-of-fold probabilities as (cases, members, classes)."""

    names: list[str]
    costs: list[dict[str, float]]
    probabilities: np.ndarray

    def cost(self, members: Sequence[int]) -> float:
        """The serving cost of these members, counting shared work once."""
        return sum(
            {key: ms for member in members for key, ms in self.costs[member].items()}.values()
        )
