"""Augmentation. The only module that imports albumentations."""

from collections.abc import Sequence
from functools import cached_property
from random import Random

import albumentations
import cv2
import numpy as np

from lesionboard.learners.networks.recipe import Augmentation


class Augmenter:
    def __init__(self, options: Augmentation, *, mask_channel: bool = False) -> None:
        self._options, self._mask_channel = options, mask_channel

    @cached_property
    def _geometry(self) -> albumentations.Compose:
        options = self._options
        return albumentations.Compose(
            [
                albumentations.HorizontalFlip(p=0.5 * options.flip),
                albumentations.Affine(
                    scale=(1 - options.zoom, 1 + options.zoom),
                    translate_percent=(-options.shift, options.shift),
                    rotate=(-options.rotate, options.rotate),
                    border_mode=cv2.BORDER_REFLECT_101,
                    p=1,
                ),
            ]
        )

    @cached_property
    def _intensity(self) -> albumentations.Compose:
        strength = self._options.intensity
        return albumentations.Compose(
            [
                albumentations.RandomGamma(
                    (max(1, 100 * (1 - strength)), 100 / (1 - strength)), p=0.8 * bool(strength)
                ),
                albumentations.RandomBrightnessContrast(
                    strength / 3, 2 * strength / 3, p=0.8 * bool(strength)
                ),
            ]
        )

    def __call__(self, image: np.ndarray, seed: Sequence[int]) -> np.ndarray:
        """Augment one sample. The seed depends on sample and epoch, so the number of workers has no
        effect.
        """
        # All transforms share one generator: seeded separately, they would draw the same numbers.
        random = np.random.default_rng(seed)
        streams = random, Random(int(random.integers(2**32)))
        self._geometry.set_random_state(*streams)
        self._intensity.set_random_state(*streams)
        moved = self._geometry(image=image)["image"]
        shaded = self._intensity(image=moved)["image"]
        # A mask gets the geometric transforms only, since its intensity never varies in serving.
        return np.dstack([shaded[..., :2], moved[..., 2]]) if self._mask_channel else shaded
