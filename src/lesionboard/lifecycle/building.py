"""The fitted parts of a bundle that come after the members."""

import numpy as np

from lesionboard.ensemble.settings import Trust
from lesionboard.ensemble.thresholds import conformal_floor, operating_point
from lesionboard.evaluation.cohort import Cohort
from lesionboard.inference.decision import Decision


def decision_for(calibration: str, cohort: Cohort, held_out: np.ndarray, trust: Trust) -> Decision:
    """Fit the decision rule. `held_out` are calibrated out-of-fold probabilities."""
    point = operating_point(cohort, held_out, trust.target_sensitivity)
    return Decision(
        calibration=calibration,
        coverage=trust.coverage,
        conformal_floor=conformal_floor(held_out, cohort.labels, trust.coverage),
        **(point.model_dump(exclude={"positive_class"}) if point else {}),
    )
