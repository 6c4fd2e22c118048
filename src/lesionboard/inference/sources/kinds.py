"""The feature sources that a bundle can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from lesionboard.inference.sources.base import Source
from lesionboard.inference.sources.maps import MapSource
from lesionboard.inference.sources.network import NetworkSource
from lesionboard.inference.sources.shape import ShapeSource
from lesionboard.inference.sources.texture import MicrostructureSource, TextureSource

KINDS: dict[str, type[Source]] = {
    "maps": MapSource,
    "microstructure": MicrostructureSource,
    "network": NetworkSource,
    "shape": ShapeSource,
    "texture": TextureSource,
}


def parse_source(stored: Any) -> Source:
    return stored if isinstance(stored, Source) else KINDS[stored["kind"]].model_validate(stored)


AnySource = Annotated[SerializeAsAny[Source], BeforeValidator(parse_source)]
