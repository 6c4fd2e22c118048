"""The one rule that turns probabilities into a prediction."""

import numpy as np

from lesionboard.spec import Spec


def decide(
    probabilities: np.ndarray, positive: int | None, threshold: float | np.ndarray | None
) -> np.ndarray:
    """The predicted class of each row of (cases, classes).

    It is the positive class where that reaches the threshold, and else the most probable of the
    others. With no threshold, it is the most probable class. Each case may have its own threshold.
    """
    if positive is None or threshold is None:
        return probabilities.argmax(axis=1)
    others = probabilities.copy()
    others[:, positive] = -1
    return np.where(probabilities[:, positive] >= threshold, positive, others.argmax(axis=1))


def by_suspicion(probabilities: np.ndarray, positive: int | None) -> np.ndarray:
    """Sort a case's findings, most suspicious first. They arrive largest first, as (findings, classes).

    With no positive class, the largest stays first.
    """
    if positive is None:
        return np.arange(len(probabilities))
    return np.argsort(-probabilities[:, positive], kind="stable")


class OperatingPoint(Spec):
    """The cut-off on the positive class's probability, and what it can promise."""

    positive_class: str
    threshold: float
    target_sensitivity: float
    positive_patients: int | None = None  # behind the threshold; absent in bundle formats 1 and 2

    @property
    def shortfall(self) -> str | None:
        """Why the target sensitivity cannot be guaranteed, if it cannot.

        A new positive case scores below all n earlier ones with probability 1 / (n + 1).
        """
        count = self.positive_patients
        if count is None or count / (count + 1) >= self.target_sensitivity - 1e-9:
            return None
        return (
            f"The target sensitivity of {100 * self.target_sensitivity:g}% is not supported: a cut-off "
            f"set on {count} independent {self.positive_class} case(s) can promise only "
            f"{100 * count // (count + 1)}%"
        )

    def __str__(self) -> str:
        rule = f"The prediction is {self.positive_class} at a probability of {self.threshold:.3f} or more"
        if self.shortfall:
            return f"{rule}. {self.shortfall}"
        return (
            f"{rule}, a cut-off that aims at a sensitivity of {100 * self.target_sensitivity:g}% "
            "on cases like those it was set on"
        )


class Decision(Spec):
    """What turns probabilities into an answer."""

    calibration: str
    coverage: float
    conformal_floor: float
    target_sensitivity: float | None = None
    threshold: float | None = None  # on the positive class's probability
    positive_patients: int | None = None  # the number that the threshold was fitted on

    def operating_point(self, positive_class: str | None) -> OperatingPoint | None:
        if positive_class is None or self.threshold is None:
            return None
        stored = self.model_dump(include=set(OperatingPoint.model_fields))
        return OperatingPoint(positive_class=positive_class, **stored)
