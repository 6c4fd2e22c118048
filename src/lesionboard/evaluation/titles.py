"""Scores and sets of cases, as the console, the report and the model card name them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lesionboard.evaluation.summary import Scores
    from lesionboard.inference.decision import OperatingPoint

TITLES = {
    "oof": "out of fold",
    "alone": "from the image alone",
    "given": "with the expert's region",
    "mean": "from the mean of its images",
    "mean_log_odds": "from the mean log odds of its images",
    "most_suspicious": "from its most suspicious image",
    "learned": "from its views' scores and enhancement",
    "model": "the model",
    "image_only": "the images only",
    "clinical_only": "the clinical variables only",
    "plain_mean": "the plain mean of the images",
    "auc": "AUC",
    "npv": "NPV",
    "precision": "PPV",
    "f1": "F1",
    "brier": "Brier score",
    "most_probable_accuracy": "accuracy by the most probable class",
}
OUT_OF_FOLD_CUT_OFF = "Out of fold, each fold is decided at a cut-off that was set on the others"


def title(name: str) -> str:
    macro = "macro " * name.startswith("macro_")
    name = name.removeprefix("macro_")
    return macro + TITLES.get(name, name.replace("_", " "))


def shown_scores(
    names: Iterable[str], parts: Iterable[Scores], point: OperatingPoint | None
) -> list[str]:
    """The scores that any evaluation set has. With no operating point, the two accuracies are equal."""
    present = {name for part in parts for name in part.metrics}
    return [n for n in names if n in present and (point or n != "most_probable_accuracy")]
