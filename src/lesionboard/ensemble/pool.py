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
    evidence: list[str] | None = None  # what each member looks at, where that is known

    def balanced_weights(self) -> list[float]:
        """An equal share for each kind of evidence, which its members divide equally."""
        kinds = self.evidence or self.names
        return [1 / kinds.count(kind) for kind in kinds]

    def cost(self, members: Sequence[int]) -> float:
        """The serving cost of these members, counting shared work once."""
        return sum(
            {key: ms for member in members for key, ms in self.costs[member].items()}.values()
        )
