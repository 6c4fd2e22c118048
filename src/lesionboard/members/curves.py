"""A network's scores at each epoch, for display.

A task reports probabilities, and never sees its fold's held-out labels. They are scored here, on the
study's machine, where nothing can be chosen by them.
"""

import numpy as np

from lesionboard.evaluation.metrics import scores
from lesionboard.members.job import Fold, Job
from lesionboard.runtime import evenly_spaced

MOST_WATCHED = 128


def watched_cases(fold: Fold) -> np.ndarray:
    return evenly_spaced(fold.held, MOST_WATCHED)


def plain_scores(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    return scores(labels, probabilities, probabilities.argmax(axis=1))


def epoch_metrics(
    record: dict[str, float], watched: list[list[float]], job: Job, fold: Fold
) -> dict[str, float]:
    if not watched:
        return record
    found = plain_scores(job.all_cases.labels[watched_cases(fold)], np.array(watched))
    names = {"log_loss": "held_out_loss", "auc": "held_out_auc"}
    return record | {new: found[name] for name, new in names.items() if name in found}
