"""The one scorer of held-out cases: test and external sets, `evaluate`, and outside predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lesionboard.data.case import Case, Region, covers
from lesionboard.errors import DataError
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.levels import Levels
from lesionboard.evaluation.summary import Scores, Summary, score, summarise
from lesionboard.spec import Spec

LEAKING = "sharing a patient or a picture with training"


class HeldOutScores(Spec):
    summary: Summary  # without the cases that leak
    with_leaks: Scores | None = None
    left_out: dict[str, int] = {}  # by reason
    trust: dict[str, float] = {}
    answers: dict[str, list[Any]] = {}  # columns, for the cases in the summary


def score_held_out(
    cohort: Cohort,
    probabilities: np.ndarray,
    leaks: np.ndarray,
    left_out: Mapping[str, int] | None = None,
    trust: Mapping[str, np.ndarray] | None = None,
    levels: Levels | None = None,
) -> HeldOutScores:
    """Score held-out cases. `leaks` marks training cases, and `trust` has per-case values to average."""
    clean = ~leaks
    levels = levels.subset(clean) if levels else None
    return HeldOutScores(
        summary=summarise(cohort.subset(clean), probabilities[clean], levels),
        answers=levels.columns(cohort.classes, cohort.positive_index) if levels else {},
        with_leaks=score(cohort, probabilities) if leaks.any() else None,
        left_out=Counter(left_out) + Counter({LEAKING: int(leaks.sum())}),
        trust={name: float(values[clean].mean()) for name, values in (trust or {}).items()},
    )


def unscorable(
    cases: Sequence[Case], classes: Sequence[str], needs: Region, what: str
) -> list[str]:
    """For each case, why a model cannot be scored on it; empty where it can."""
    known = {name.casefold() for name in classes}

    def reason(case: Case) -> str:
        if (case.label or "").casefold() not in known:
            return f"with a label other than {' or '.join(classes)}"
        return "" if covers(case.region, needs) else f"without the {needs} that the model needs"

    reasons = [reason(case) for case in cases]
    if reasons and all(reasons):
        raise DataError(
            f"No case of {what} can be scored, being {' or '.join(sorted(set(reasons)))}: correct "
            "them, or train on what they have (see data.regions)"
        )
    return reasons
