"""The fitted parts of a bundle that come after the members."""

from collections.abc import Sequence

import numpy as np

from lesionboard.data.case import Scan
from lesionboard.ensemble.settings import Trust
from lesionboard.ensemble.thresholds import conformal_floor, operating_point
from lesionboard.evaluation.cohort import Cohort
from lesionboard.inference.decision import Decision
from lesionboard.inference.engine import Engine, Precision
from lesionboard.inference.model import Model
from lesionboard.inference.sources.base import Inputs

MAX_DRIFT = 0.02


def decision_for(calibration: str, cohort: Cohort, held_out: np.ndarray, trust: Trust) -> Decision:
    """Fit the decision rule. `held_out` are calibrated out-of-fold probabilities."""
    point = operating_point(cohort, held_out, trust.target_sensitivity)
    return Decision(
        calibration=calibration,
        coverage=trust.coverage,
        conformal_floor=conformal_floor(held_out, cohort.labels, trust.coverage),
        **(point.model_dump(exclude={"positive_class"}) if point else {}),
    )


def safe_precision(model: Model, reduced: Engine, scans: Sequence[Scan]) -> Precision:
    """The precision of `reduced`, unless it moves any probability too far from the float32 result."""
    for scan in scans:
        exact, rough = (
            model.classify(Inputs(scan, e)).probabilities for e in (model.engine, reduced)
        )
        if not all(abs(exact[name] - rough[name]) <= MAX_DRIFT for name in exact):
            return "float32"
    return reduced.precision
