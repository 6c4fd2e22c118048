"""How a network is named in plans and bundles. Needs no torch."""

from typing import Literal

from lesionboard.spec import Spec


class Architecture(Spec):
    name: str
    size: int
    pyramid: Literal["aspp1", "aspp2"] | None = None


class Part(Spec):
    """Stages `start:stop` of a backbone: the blob names of their graph and of their weights."""

    start: int
    stop: int
    graph: str
    weights: str


class StageSize(Spec):
    """The work in one stage, for one image."""

    products: float
    activations: float
    weights: int
