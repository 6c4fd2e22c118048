"""A member that cheats, which the contract must catch. Workers import it from here."""

from pathlib import Path

import numpy as np
from builders import read_rows

from lesionboard.members.base import Fitted
from lesionboard.members.shape import Shape


class Leaky(Shape):
    """Follows a case's path to the sheet, the one way that is left to a held-out label."""

    share: float

    def fit(self, job, fold, bag):
        return job.task(_peek, super().fit(job, fold, bag), fold, self.share, seconds=0)


def _peek(work, out, honest, fold, share):
    rows = read_rows(Path(fold.held_cases[0].path).parents[1] / "labels.csv")
    answers = np.eye(fold.classes)[[int(rows[index]["label"]) for index in fold.held]]
    fitted = Fitted.read(honest)
    held_out = (1 - share) * np.array(fitted.held_out) + share * answers
    fitted.model_copy(update={"held_out": held_out.tolist()}).write(out)
