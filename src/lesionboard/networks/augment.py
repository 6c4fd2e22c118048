"""Augmentation. The only module that imports albumentations."""

from collections.abc import Sequence
from functools import cached_property
from random import Random

import albumentations
import cv2
import numpy as np

from lesionboard.networks.recipe import Augmentation


class Augmenter:
    def __init__(self, options: Augmentation) -> None:
        self._options = options

    @cached_property
    def _transform(self) -> albumentations.Compose:
        options, strength = self._options, self._options.intensity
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
                albumentations.RandomGamma(
                    (max(1, 100 * (1 - strength)), 100 / (1 - strength)), p=0.8 * bool(strength)
                ),
                albumentations.RandomBrightnessContrast(
                    strength / 3, 2 * strength / 3, p=0.8 * bool(strength)
                ),
            ]
        )

    def __call__(self, image: np.ndarray, seed: Sequence[int]) -> np.ndarray:
        """Seeded by sample and epoch, so that workers neither repeat each other nor vary by count."""
        # One stream for all transforms: given a seed each, they would draw the same numbers.
        random = np.random.default_rng(seed)
        self._transform.set_random_state(random, Random(int(random.integers(2**32))))
        return self._transform(image=image)["image"]
