"""Texture features of a view's grey levels."""

from abc import ABC
from typing import ClassVar, Literal

import numpy as np

from lesionboard.data.case import Region
from lesionboard.data.views import View
from lesionboard.features.texture import Family, grey_patches, texture_features, texture_names
from lesionboard.features.texture.microstructure import (
    microstructure_features,
    microstructure_names,
)
from lesionboard.inference.costs import MS_PER_TEXTURE_PIXEL, StageSizes
from lesionboard.inference.sources.base import Inputs, Source
from lesionboard.spec import fingerprint


class _GreySource(Source, ABC):
    view: View
    median_filter: bool

    @property
    def needs(self) -> Region:
        return self.view.needs

    @property
    def views(self) -> tuple[View, ...]:
        return (self.view,)

    def patches(self, inputs: Inputs) -> np.ndarray:
        return grey_patches(inputs.view(self.view), self.median_filter)

    def serving_costs(self, sizes: StageSizes) -> dict[str, float]:
        pixels = self.view.max_inputs * self.view.size**2
        return {fingerprint(self): MS_PER_TEXTURE_PIXEL * pixels}


class TextureSource(_GreySource):
    """Classical texture features of a view.

    Parameters
    ----------
    view : View
        The pixels to describe.
    families : tuple of str
        The families of features, as listed in docs/parameters.md.
    median_filter : bool
        Whether to smooth speckle first.

    Examples
    --------
    >>> source = TextureSource(view=View(size=32), families=("lbp",), median_filter=False)
    >>> source.needs
    'box'
    """

    kind: Literal["texture"] = "texture"
    families: tuple[Family, ...]

    def extract(self, inputs: Inputs) -> np.ndarray:
        return texture_features(self.patches(inputs), self.families)

    def names(self) -> list[str]:
        return texture_names(self.families)


class MicrostructureSource(_GreySource):
    kind: Literal["microstructure"] = "microstructure"
    codebook: str

    extends_previous: ClassVar[bool] = True

    def extract(self, inputs: Inputs) -> np.ndarray:
        codebook = inputs.engine.step(self.codebook)
        return microstructure_features(self.patches(inputs), **codebook.arrays)

    def names(self) -> list[str]:
        return microstructure_names()
