"""Members that fit a conventional classifier, their head, on features."""

from abc import ABC
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from lesionboard.inference.sources.predictor import Replica, side_by_side
from lesionboard.inference.steps.step import Step, chain, step
from lesionboard.members.base import Fitted, Member
from lesionboard.members.features import Features, read_source
from lesionboard.members.job import Fold, Job
from lesionboard.members.rows import Rows
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import collector_paused
from lesionboard.tasks.task import Task

Head = Literal["logistic", "ridge", "svm", "cubic_svm", "forest", "adaboost", "mlp", "stack"]
SelectorName = Literal["cfs", "gain", "cfs_gain", "pso"]
# Estimated microseconds to fit, for each value in the table of features.
FIT_COST = {
    "logistic": 2,
    "ridge": 0.7,
    "svm": 6,
    "cubic_svm": 6,
    "forest": 3,
    "adaboost": 2,
    "mlp": 4,
    "stack": 16,
}
REDUCTION_COST = 0.5
SVM_ROWS = 8000  # at which an SVM has its cost above, which grows with the rows


class HeadMember(Member, ABC):
    """A member that fits a conventional classifier, its head, on features.

    Implement `features`. It also takes the parameters of `Member`.

    Parameters
    ----------
    head : str, default="logistic"
        The classifier, as listed in docs/parameters.md.
    trees : int, default=200
        The number of trees, for a head that has trees.

    Examples
    --------
    >>> class Outline(HeadMember):
    ...     def features(self, job, fold):
    ...         return [extracted(job, ShapeSource(), ms=2, width=12)]
    >>> Outline(kind="outline:Outline", head="svm").details()
    ['svm head']
    """

    head: Head = "logistic"
    trees: int = Field(200, ge=1, le=5000)

    def fit(self, job: Job, fold: Fold, bag: int) -> Task:
        features = self.features(job, fold)
        sources, shards = [f.source for f in features], [f.shards for f in features]
        return job.task(
            _fit, self, sources, shards, fold, bag, seconds=self._seconds(features, fold)
        )

    def details(self) -> list[str]:
        return [f"{self.head} head", *super().details()]

    def _seconds(self, features: list[Features], fold: Fold) -> float:
        # Sources that differ in their rows are averaged to one.
        rows = int(fold.repeats.sum()) * min(f.rows_per_case for f in features)
        values = rows * sum(f.width for f in features)
        growth = rows / SVM_ROWS if "svm" in self.head else 1
        kept = min(values, rows * self.reduced_width) if self.reduced_width else values
        reducing = REDUCTION_COST * values * bool(self.reduced_width)
        return 0.3 + (reducing + FIT_COST[self.head] * growth * kept) / 1e6

    @property
    def reduced_width(self) -> int | None:
        """Roughly how many features `reduction` leaves, if it drops any."""
        return None

    def reduction(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray, widths: list[int], seed: int
    ) -> Step:
        """The feature reduction between standardisation and the head. `widths` has each source's width."""
        return chain()


def fit_scaler(x: np.ndarray) -> Step:
    spread = x.std(axis=0, dtype=np.float64).astype(np.float32)
    constant = spread <= 1e-5 * np.abs(x[0])
    return step("scale", centre=x.mean(axis=0), spread=np.where(constant, np.float32(1), spread))


def fit_selector(
    name: SelectorName, x: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int
) -> Step:
    from lesionboard.learners.selection import SELECTORS

    selector = SELECTORS[name]()
    if "random_state" in selector.get_params():
        selector.set_params(random_state=seed)
    return selector.fit(x, y, groups).to_step()


def _fit(
    work: Workspace,
    out: Path,
    member: HeadMember,
    sources: list[Path],
    shards: list[list[Path]],
    fold: Fold,
    bag: int,
) -> None:
    with collector_paused():
        from lesionboard.learners.classifiers import fit_classifier

    tables, random = [Rows(folders) for folders in shards], member.random(fold, bag)

    def features(case: int) -> np.ndarray:
        return side_by_side([table.case(case) for table in tables])

    chosen = member.sample(fold, np.arange(len(fold.training)), random)
    blocks = [features(case) for case in fold.training[chosen]]
    chosen = np.repeat(chosen, [len(block) for block in blocks])
    x, y, groups = np.concatenate(blocks), fold.labels[chosen], fold.groups[chosen]
    del blocks

    scaler = fit_scaler(x)
    x, seed = scaler(x), int(random.integers(2**31))
    origins = tuple(map(read_source, sources))
    widths: list[int] = []
    for source, table in zip(origins, tables, strict=True):
        widths.append(table.case(0).shape[1] + (widths.pop() if source.extends_previous else 0))
    reduction = member.reduction(x, y, groups, widths, seed)
    classifier = fit_classifier(
        member.head, reduction(x), y, groups, classes=fold.classes, trees=member.trees, seed=seed
    )
    # A missing feature takes its training mean.
    fill = [step("zero_missing")] * any(source.may_be_missing for source in origins)
    head = chain(scaler, *fill, reduction, classifier)
    replica = Replica(sources=origins, head=work.blobs.put(head.to_bytes()))
    held_out = [head(features(case)).mean(axis=0).tolist() for case in fold.held]
    Fitted(replica=replica, held_out=held_out).write(out)
