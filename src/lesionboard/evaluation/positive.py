"""The positive class: the one that sensitivity and the threshold refer to."""

import re
from collections.abc import Sequence

from lesionboard.errors import ParamsError, suggestion

MALIGNANT = re.compile(r"malign(ant|ancy)?")
POSITIVE = re.compile(rf"{MALIGNANT.pattern}|cancer(ous)?|positive|abnormal|anomaly|tumou?r|hcc")
NEGATIVE = re.compile(r"benign|normal|healthy|negative")


def infer_positive(classes: Sequence[str]) -> str | None:
    """Infer the positive class only from unambiguous names: `hcc` beside `metastasis` is ambiguous."""
    named = [name for name in classes if POSITIVE.fullmatch(name.casefold())]
    if len(named) != 1:
        return None
    harmless = sum(bool(NEGATIVE.fullmatch(name.casefold())) for name in classes)
    clear = len(classes) in (2, harmless + 1) or MALIGNANT.fullmatch(named[0].casefold())
    return named[0] if clear else None


def choose_positive(classes: Sequence[str], named: str | None) -> str | None:
    if named is None:
        return infer_positive(classes)
    for name in classes:
        if name.casefold() == named.casefold():
            return name
    raise ParamsError(f"The positive class {named!r} is not a class: {suggestion(named, classes)}")


def no_positive_class(classes: Sequence[str], key: str = "positive_class in params.yaml") -> str:
    return (
        f"There is no positive class among {', '.join(map(repr, classes))}, so the prediction is the "
        f"most probable class, with no cut-off for sensitivity. If one must not be missed, set {key}."
    )
