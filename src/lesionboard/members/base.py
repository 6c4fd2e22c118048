"""What a member kind provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from lesionboard.data.case import Region
from lesionboard.data.groups import members_of
from lesionboard.data.profile import Profile
from lesionboard.data.views import View
from lesionboard.inference.sources.predictor import Replica
from lesionboard.members.features import Features
from lesionboard.members.job import Fold, Job
from lesionboard.spec import Spec
from lesionboard.tasks.task import Task


class Fitted(Spec):
    """What the task from `Member.fit` leaves in its folder."""

    replica: Replica
    held_out: list[list[float]]  # probabilities, for the fold's held-out cases
    history: list[dict[str, float]] = []

    def write(self, folder: Path) -> None:
        (folder / "fitted.json").write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "fitted.json").read_bytes())


class Member(Spec, ABC):
    """A kind's fields are its keys in params.yaml."""

    kind: str
    bags: int = Field(1, ge=1, le=100)
    undersample: bool = False
    seed: int = Field(0, ge=0)
    optional: bool = False  # whether the plan may drop it to keep to the budget

    @abstractmethod
    def fit(self, job: Job, fold: Fold, bag: int) -> Task:
        """The task that trains one replica and writes a `Fitted`."""

    @abstractmethod
    def features(self, job: Job, fold: Fold) -> list[Features]:
        """The member's features of every case, learnt from the fold's training cases alone."""

    @property
    def uses(self) -> tuple[str, ...]:
        """The names of the members that it builds on."""
        return ()

    def linked(self, members: Mapping[str, "Member"]) -> Self:
        """With the members that it `uses`, ready to be trained."""
        return self

    def summary(self) -> str:
        """What it is, in a few words."""
        return f"{self.kind} features"

    def details(self) -> list[str]:
        return [f"{self.bags} bags"] * (self.bags > 1) + ["undersampled"] * self.undersample

    def describe(self) -> str:
        """A line for the plan and the report's methods."""
        return ", ".join([self.summary(), *self.details()])

    def adapted(self, offered: Region) -> Self | None:
        """The nearest member that can work with this much of a region, if there is one."""
        return self

    def sized(self, profile: Profile) -> Self:
        """With the keys that depend on the data worked out."""
        return self

    def cheaper(self) -> Self | None:
        """One step less work, for keeping to a time budget."""
        return None

    def random(self, fold: Fold, bag: int) -> np.random.Generator:
        return np.random.default_rng([fold.seed, self.seed, fold.number, bag])

    def sample(self, fold: Fold, among: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The positions in `fold.training` that a replica learns from."""
        if self.bags > 1:
            among = _bootstrap_patients(fold, among, random)
        if self.undersample:
            classes = [among[rows] for rows in members_of(fold.labels[among])]
            fewest = min(map(len, classes))
            among = np.concatenate([random.permutation(cases)[:fewest] for cases in classes])
        return among


def _bootstrap_patients(fold: Fold, among: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Drawn within each class, so that no bag lacks one."""
    patients = [among[rows] for rows in members_of(fold.groups[among])]
    classes = members_of(np.array([fold.labels[cases[0]] for cases in patients]))
    drawn = np.concatenate([random.choice(same, len(same)) for same in classes])
    return np.concatenate([patients[index] for index in drawn])


class ViewMember(Member, ABC):
    view: View = View()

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
