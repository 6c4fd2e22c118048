"""What members are trained on: the training cases, their folds, and a place to put tasks."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from lesionboard.data.case import Case
from lesionboard.data.shortcuts import Strata, balancing_repeats
from lesionboard.members.workspace import Workspace
from lesionboard.spec import fingerprint
from lesionboard.tasks.task import Keyed, Task, make_task

SHARD = 128
MS_PER_PIXEL = 4e-6  # to load a scan and cut a view from it


@dataclass(frozen=True, eq=False)
class Shard(Keyed):
    cases: Sequence[Case]


@dataclass(frozen=True, eq=False)
class Fold(Keyed):
    """A cross-validation fold. It holds no held-out labels, so they cannot leak into predictions."""

    number: int
    training: np.ndarray  # indices of cases
    labels: np.ndarray  # of those cases
    groups: np.ndarray  # of those cases
    repeats: np.ndarray  # how often each counts, so that no shortcut pays
    held: np.ndarray
    held_cases: Sequence[Case]
    classes: int
    seed: int


@dataclass(frozen=True)
class SharedMaps:
    """The tasks that prepare the finder's backbone, and run it over every case."""

    network: Task
    shards: list[Task]
    by_case: dict[str, Task]  # the shard that holds each case's key

    def holding(self, shard: Shard) -> list[Task]:
        return list(dict.fromkeys(self.by_case[case.key] for case in shard.cases))


def blinded(case: Case) -> Case:
    """The case with only what is needed to load it. Its name, ids and columns could leak its label."""
    return Case(
        image="",
        path=case.path,
        masks=case.masks,
        mask_label=case.mask_label,
        box=case.box,
        frame=case.frame,
        phase=case.phase,
        spacing=case.spacing,
        key=case.key,
        digest=case.digest,
        signature="",
        width=case.width,
        height=case.height,
        region=case.region,
        blank=case.blank,
        findings=case.findings,
        frames=case.frames,
        slices=case.slices,
        solid=case.solid,
    )


class Job:
    """A training job. Its cases have no labels, so a member sees only those of its own fold."""

    def __init__(
        self,
        work: Workspace,
        cases: Sequence[Case],
        labels: np.ndarray,
        groups: np.ndarray,
        folds: np.ndarray,
        *,
        seed: int,
        code: str,
        strata: Strata | None = None,
    ) -> None:
        cases = [blinded(case) for case in cases]
        self.work, self.cases, self.seed, self.code = work, cases, seed, code
        self._strata = strata or {}
        self.sizes = cache(work.sizes)
        self.slices_a_case = sum(case.slices for case in cases) / len(cases)
        self.maps: SharedMaps | None = None
        chunks = (cases[start : start + SHARD] for start in range(0, len(cases), SHARD))
        self.shards = [Shard(fingerprint([case.key for case in chunk]), chunk) for chunk in chunks]
        groups = np.unique(groups, return_inverse=True)[1]
        classes = int(labels.max()) + 1

        def fold(number: int) -> Fold:
            training, held = np.flatnonzero(folds != number), np.flatnonzero(folds == number)
            own = labels[training], groups[training]
            seen = training, *own, balancing_repeats(self._strata_of(training), *own), held
            key = fingerprint(number, [array.tolist() for array in seen], classes, seed)
            return Fold(
                key, number, *seen, [cases[index] for index in held.tolist()], classes, seed
            )

        self.folds = [fold(number) for number in np.unique(folds).tolist()]
        self.all_cases = fold(int(folds.max()) + 1)

    def _strata_of(self, positions: np.ndarray) -> Strata:
        return {name: levels[positions] for name, levels in self._strata.items()}

    def with_maps(self, maps: SharedMaps) -> Self:
        job = copy.copy(self)
        job.maps = maps
        return job

    def subset(self, positions: np.ndarray) -> Job:
        """The job for some of the cases, in the same folds. Classes that they lack are dropped."""
        if len(positions) == len(self.cases):
            return self
        folds = np.zeros(len(self.cases), int)
        for fold in self.folds:
            folds[fold.held] = fold.number
        job = Job(
            self.work,
            [self.cases[index] for index in positions],
            np.unique(self.all_cases.labels[positions], return_inverse=True)[1],
            self.all_cases.groups[positions],
            folds[positions],
            seed=self.seed,
            code=self.code,
            strata=self._strata_of(positions),
        )
        job.maps = self.maps
        return job

    def without_folds(self) -> Self:
        """The job without its folds, for a member: one fold's training labels are another's held-out
        ones.
        """
        job = copy.copy(self)
        job.folds, job._strata = [], {}
        del job.all_cases
        return job

    def task(
        self,
        function: Callable[..., None],
        *arguments: Any,
        seconds: float,
        accelerated: bool = False,
    ) -> Task:
        """A task whose result is kept with the study."""
        return make_task(
            function, arguments, self.work.trained / "tasks", self.code, seconds, accelerated
        )

    def per_shard(
        self, function: Callable[..., None], *arguments: Any, ms: float, accelerated: bool = False
    ) -> list[Task]:
        """A cached task for each shard, its last argument, at about `ms` a slice."""
        return [
            self.for_shard(shard, function, *arguments, ms=ms, accelerated=accelerated)
            for shard in self.shards
        ]

    def for_shard(
        self,
        shard: Shard,
        function: Callable[..., None],
        *arguments: Any,
        ms: float,
        accelerated: bool = False,
    ) -> Task:
        each = (c.slices * (ms + MS_PER_PIXEL * c.width * c.height) for c in shard.cases)
        root, seconds = self.work.cache / "tasks", 0.3 + sum(each) / 1000
        return make_task(function, (*arguments, shard), root, self.code, seconds, accelerated)
