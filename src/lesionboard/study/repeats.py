"""`split.repeats`: the cross-validation again, with other folds and seeds and the same test set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lesionboard.data.case import Case
from lesionboard.learners.folds import assign_folds
from lesionboard.study.outputs import Study, TrainedMembers


def other_places(
    cases: Sequence[Case], places: np.ndarray, groups: np.ndarray, seed: Sequence[int]
) -> list[int]:
    """The training cases in as many folds, drawn anew. Every other case keeps its place."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(places >= 0))
    labels = np.unique([cases[index].label or "" for index in order], return_inverse=True)[1]
    drawn = places.copy()
    drawn[order] = assign_folds(labels, groups[order], places.max() + 1)
    return drawn.tolist()


class Repeat(Study):
    """The study as one of its further repeats sees it, from 1."""

    def __init__(self, study: Study, number: int) -> None:
        super().__init__(study.root)
        self._first, self.number = study, number
        self.params, self.cases = study.params, study.cases
        self.placed = replace(study.placed, places=study.placed.repeats[number - 1])
        self.plan = study.plan.model_copy(update={"seed": study.plan.seed + number})

    @cached_property
    def trained(self) -> TrainedMembers:
        return self._first.trained.repeats[self.number - 1]


def repeats_of(study: Study) -> list[Repeat]:
    return [Repeat(study, number) for number in range(1, len(study.placed.repeats) + 1)]
