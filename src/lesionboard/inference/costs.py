"""Estimated milliseconds of one core to predict, from counts. Fitted on an AVX2 core in float32."""

from collections.abc import Callable

from lesionboard.inference.architecture import Architecture, StageSize

MS_PER_PRODUCT = 2.5e-8
MS_PER_ACTIVATION = 1e-6
MS_PER_TEXTURE_PIXEL = 1e-3

StageSizes = Callable[[Architecture], list[StageSize]]


def inference_ms(stages: list[StageSize]) -> float:
    return sum(s.products * MS_PER_PRODUCT + s.activations * MS_PER_ACTIVATION for s in stages)
