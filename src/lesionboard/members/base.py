"""What a member kind provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr

from lesionboard.data.case import Region
from lesionboard.data.groups import members_of
from lesionboard.data.profile import Profile
from lesionboard.data.views import View
from lesionboard.inference.sources.predictor import Replica
from lesionboard.members.features import Features
from lesionboard.members.job import Fold, Job
from lesionboard.members.search_space import NOT_SEARCHED, Space, extremes, with_values
from lesionboard.spec import Spec
from lesionboard.tasks.task import Task


class Fitted(Spec):
    """The result that the task from `Member.fit` writes to its folder.

    Parameters
    ----------
    replica : Replica
        The fitted model.
    held_out : list of list of float
        Class probabilities for each of the fold's held-out cases.
    history : list of dict, optional
        The metrics of each training epoch.
    watched : list, optional
        After each epoch, the probabilities for some of the held-out cases, which are only displayed.

    Examples
    --------
    >>> replica = Replica(sources=(ShapeSource(),), head="name-of-a-blob")
    >>> Fitted(replica=replica, held_out=[[0.2, 0.8]]).history
    []
    """

    replica: Replica
    held_out: list[list[float]]  # probabilities, for the fold's held-out cases
    history: list[dict[str, float]] = []
    watched: list[list[list[float]]] = []

    def write(self, folder: Path) -> None:
        (folder / "fitted.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "fitted.json").read_bytes())


class Member(Spec, ABC):
    """The base class of a member kind. Its fields are its keys in params.yaml.

    Implement `fit` and `features`. For a conventional classifier on features, subclass
    `HeadMember` instead.

    Parameters
    ----------
    kind : str
        The kind's name, or `module:Class` for one from another package.
    bags : int, default=1
        The number of replicas per fold. Several are trained on bootstrap samples of patients.
    undersample : bool, default=False
        Whether to balance the classes by undersampling.
    seed : int, default=0
        The member's own random seed.
    optional : bool, default=False
        Whether the plan may drop the member to keep to the time budget.
    search : dict, optional
        For any other key, the range or the choices that Optuna tunes it over.
    trials : int, default=20
        The number of trials in each fold's search.

    Examples
    --------
    >>> class Custom(Member):
    ...     def features(self, job, fold):
    ...         return [extracted(job, ShapeSource(), ms=2, width=12)]
    ...
    ...     def fit(self, job, fold, bag):
    ...         return job.task(my_training_function, self, fold, bag, seconds=1)
    >>> Custom(kind="custom:Custom", bags=3).details()
    ['3 bags']
    """

    kind: str
    bags: int = Field(1, ge=1, le=100)
    undersample: bool = False
    seed: int = Field(0, ge=0)
    optional: bool = False  # whether the plan may drop it to keep to the budget
    search: Space = {}
    trials: int = Field(20, ge=1, le=1000)

    _by_fold: dict[int, Member] = PrivateAttr({})

    @abstractmethod
    def fit(self, job: Job, fold: Fold, bag: int) -> Task:
        """The task that trains one replica and writes a `Fitted`."""

    @abstractmethod
    def features(self, job: Job, fold: Fold) -> list[Features]:
        """The member's features for every case. Anything fitted uses only the fold's training cases."""

    @property
    def uses(self) -> tuple[str, ...]:
        """The names of the members that it builds on."""
        return ()

    @property
    def evidence(self) -> str:
        """What it looks at. Members that look at the same thing share one vote."""
        return self.kind

    def linked(self, members: Mapping[str, Member]) -> Self:
        """A copy that is linked to the members it `uses`, ready to be trained."""
        return self

    def summary(self) -> str:
        """What it is, in a few words."""
        return f"{self.kind} features"

    def details(self) -> list[str]:
        searched = f"{' and '.join(self.search)} searched for {self.trials} trials in each fold"
        sampled = [f"{self.bags} bags"] * (self.bags > 1) + ["undersampled"] * self.undersample
        return sampled + [searched] * bool(self.search)

    def describe(self) -> str:
        """A line for the plan and the report's methods."""
        return ", ".join([self.summary(), *self.details()])

    def adapted(self, offered: Region) -> Self | None:
        """The closest member that works with only the `offered` kind of region, or None."""
        return self

    def sized(self, profile: Profile) -> Self:
        """A copy with the data-dependent settings filled in."""
        return self

    def cheaper(self) -> Self | None:
        """A copy that is one step cheaper to train, for the time budget, or None."""
        return None

    def with_values(self, values: dict[str, Any]) -> Self:
        """A copy with these dotted keys set, and no search."""
        for key in values.keys() & set(NOT_SEARCHED):
            raise ValueError(f"search: {key} cannot be searched, so add another member instead")
        settings = self.model_dump(exclude={"search", "trials"})
        return self.model_validate(with_values(settings, values))

    def variants(self) -> list[Self]:
        """The member with each searched key at each of its choices or ends, in turn."""
        pairs = ((key, value) for key, values in self.search.items() for value in extremes(values))
        return [self.with_values({key: value}) for key, value in pairs]

    def settled(self, by_fold: dict[int, Member]) -> Self:
        """A copy that knows what each fold's search chose."""
        member = self.model_copy()
        member._by_fold = by_fold
        return member

    def in_fold(self, fold: Fold) -> Member:
        return self._by_fold.get(fold.number, self)

    def random(self, fold: Fold, bag: int) -> np.random.Generator:
        return np.random.default_rng([fold.seed, self.seed, fold.number, bag])

    def sample(self, fold: Fold, among: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The positions in `fold.training` that a replica learns from."""
        among = np.repeat(among, fold.repeats[among])
        if self.bags > 1:
            among = _bootstrap_patients(fold, among, random)
        if self.undersample:
            classes = [among[rows] for rows in members_of(fold.labels[among])]
            fewest = min(map(len, classes))
            among = np.concatenate([random.permutation(cases)[:fewest] for cases in classes])
        return among


def _bootstrap_patients(fold: Fold, among: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A bootstrap sample of patients, stratified so that every bag has every class."""
    patients = [among[rows] for rows in members_of(fold.groups[among])]
    classes = members_of(np.array([fold.labels[cases[0]] for cases in patients]))
    drawn = np.concatenate([random.choice(same, len(same)) for same in classes])
    return np.concatenate([patients[index] for index in drawn])


class ViewMember(Member, ABC):
    view: View = View()

    @property
    def evidence(self) -> str:
        if self.view.mask_channel:
            return "outline"
        return "surroundings" if self.view.kind == "whole" or self.view.min_share else "lesion"

    def adapted(self, offered: Region) -> Self | None:
        if self.optional and self.view.mask_channel and offered != "mask":
            return None
        return self.model_copy(update={"view": self.view.adapted(offered)})

    def sized(self, profile: Profile) -> Self:
        return self.model_copy(update={"view": self.view.sized(profile)})

    def describe(self) -> str:
        return ", ".join([self.summary(), f"on {self.view.describe()}", *self.details()])

    def with_size(self, size: int) -> Self:
        return self.model_copy(update={"view": self.view.model_copy(update={"size": size})})
