"""A score with its 95% interval, or the reason why it has none."""

from typing import Self

import numpy as np

from lesionboard.evaluation.intervals import Interval, percentile_interval
from lesionboard.spec import Spec

FEWEST_PATIENTS = 10  # patients per class that a purely variance-based interval needs
TOO_FEW_PATIENTS = f"a class has fewer than {FEWEST_PATIENTS} independent cases"


class Estimate(Spec):
    value: float
    low: float | None = None
    high: float | None = None
    no_interval: str | None = None  # why there is no interval

    @classmethod
    def within(cls, value: float, interval: Interval) -> Self:
        return cls(value=value, low=min(interval[0], value), high=max(interval[1], value))

    @classmethod
    def resampled(cls, value: float, resampled: np.ndarray, patients: float) -> Self:
        """From the bootstrap's percentiles. `patients` is the rarest class's effective number."""
        if patients < FEWEST_PATIENTS:
            return cls(value=value, no_interval=TOO_FEW_PATIENTS)
        if np.nanstd(resampled) < 1e-12:
            return cls(value=value, no_interval="it is the same in every resample")
        return cls.within(value, percentile_interval(resampled, patients))

    def __str__(self) -> str:
        if self.low is not None:
            return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"
        return f"{self.value:.3f}" + (
            f" (no interval: {self.no_interval})" * bool(self.no_interval)
        )
