"""From cases to the cohort that is scored."""

from collections.abc import Sequence

import numpy as np

from lesionboard.data.case import Case, Region, covers
from lesionboard.errors import DataError
from lesionboard.evaluation.summary import Cohort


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


def cohort_of(cases: Sequence[Case], classes: Sequence[str], positive: str | None) -> Cohort:
    number = {name.casefold(): index for index, name in enumerate(classes)}
    attributes = [case.attributes for case in cases]
    columns = {
        name: np.array([values.get(name, "") for values in attributes])
        for name in dict.fromkeys(name for values in attributes for name in values)
    }
    lesions = [f"{case.person}/{case.lesion or f'#{index}'}" for index, case in enumerate(cases)]
    return Cohort(
        classes=classes,
        labels=np.array([number[(case.label or "").casefold()] for case in cases]),
        patients=np.array([case.person for case in cases]),
        positive=positive,
        lesions=np.array(lesions) if any(case.lesion for case in cases) else None,
        columns=columns | {"data set": np.array([case.dataset for case in cases])},
    )
