"""How a network is named in plans and bundles. Needs no torch."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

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
    # One for each stage, which networks of any size or depth then share. Formats 1 and 2 have one.
    weights: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ]


class StageSize(Spec):
    """The work in one stage, for one image."""

    products: float
    activations: float
    weights: int


def first_tuned(stages: int, tuned_stages: int | None) -> int:
    """The index of the first trained stage, when the last `tuned_stages` before pooling are fine-tuned."""
    return 0 if tuned_stages is None else max(0, stages - 1 - tuned_stages)
