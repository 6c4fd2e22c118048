"""A study's files, as the stages write and read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from lesionboard.data.audit import Audit
from lesionboard.data.case import Case
from lesionboard.data.clinical import Facts
from lesionboard.data.listing import Problem
from lesionboard.data.shortcuts import Strata, strata_of
from lesionboard.data.splits import TEST
from lesionboard.ensemble.calibration import Calibration
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.records import Findings
from lesionboard.errors import ModelError
from lesionboard.evaluation.finding import Match, match_marks
from lesionboard.files import atomic
from lesionboard.inference.manifest import Way
from lesionboard.members.finder import Marked
from lesionboard.members.job import Job
from lesionboard.members.trained import Trained
from lesionboard.members.workspace import Workspace
from lesionboard.planning.plan import Plan
from lesionboard.spec import fingerprint
from lesionboard.study.params import Params, read_params, scaled
from lesionboard.tracking.location import study_home
from lesionboard.versioning import TRAINING, code_hash


@dataclass
class Cases:
    internal: list[Case]
    external: list[Case]
    problems: list[Problem]
    left_out: dict[str, int] = field(default_factory=dict)  # listed but not read, by cause
    clinical: list[str] = field(default_factory=list)  # here, so that DVC sees a change of them
    balance_shortcuts: bool = True  # likewise


@dataclass
class Audited:
    audit: Audit
    pictures: list[int]  # of the internal cases, then the external


@dataclass
class Placed:
    places: list[int]
    groups: list[int]
    leaking: list[bool]  # of the internal cases, then the external
    repeats: list[list[int]] = field(default_factory=list)  # the places in each further repeat


@dataclass
class TrainedMembers:
    members: dict[str, Trained]
    # Folders in outputs/trained/tasks, for the report.
    attention: dict[str, str]
    texture: str | None
    marked: Marked | None = None
    repeats: list[TrainedMembers] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)  # the key of each that they rest on


@dataclass
class Chosen:
    findings: Findings  # out of fold only
    best_member_calibration: Calibration
    alone: Chosen | None = None

    def of(self, way: Way) -> Chosen:
        return self.alone if way == "alone" and self.alone else self


class Study:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.outputs = root / "outputs"
        self.bundle = self.outputs / "bundle"
        self.report = self.outputs / "report" / "report.html"
        self.untitled_figures = self.report.parent / "untitled"
        self.cache = root / ".cache"

    @cached_property
    def params(self) -> Params:
        return scaled(read_params(self.root))

    @property
    def home(self) -> Path:
        return study_home(self.root)

    @property
    def work(self) -> Workspace:
        folder = self.params.weights_dir
        weights = folder and str(self.home / Path(folder).expanduser())
        return Workspace(self.outputs / "trained", self.cache, weights)

    def write(self, name: str, value: Any) -> None:
        with atomic(self.outputs / name) as scratch:
            scratch.write_bytes(TypeAdapter(type(value)).dump_json(value))

    def read[T](self, name: str, kind: type[T]) -> T:
        if not (self.outputs / name).is_file():
            raise ModelError(f"{self.outputs / name} is missing: use lesionboard run, or dvc pull")
        return TypeAdapter(kind).validate_json((self.outputs / name).read_bytes())

    @cached_property
    def cases(self) -> Cases:
        return self.read("cases.json", Cases)

    @cached_property
    def placed(self) -> Placed:
        return self.read("split.json", Placed)

    @cached_property
    def plan(self) -> Plan:
        return self.read("plan.json", Plan)

    @cached_property
    def trained(self) -> TrainedMembers:
        return self.read("members.json", TrainedMembers)

    def voters(self, way: Way) -> dict[str, Trained]:
        """The members that the way's ensemble is chosen from."""
        return self.trained.members

    def pool(self, way: Way = "given") -> Pool:
        members = self.voters(way)
        probabilities = [
            member.answers(way).probabilities(self.work.blobs) for member in members.values()
        ]
        costs = [member.costs for member in members.values()]
        # A found outline is no evidence of its own, as it comes from the same pixels.
        evidence = [self.plan.members[n].evidence for n in members] if way == "given" else None
        return Pool(list(members), costs, np.stack(probabilities, axis=1), evidence)

    def matches(self) -> list[Match]:
        """The finder's out-of-fold marks against the experts' regions."""
        marked, cases = self.trained.marked, self.training_cases
        assert marked is not None
        outlines = list(map(marked.reported, range(len(cases))))
        normal = marked.finder.normal_class
        name = None if normal is None else self.plan.classes[normal]
        return match_marks(cases, outlines, self.work.load, name, stored=False)

    @property
    def training_cases(self) -> list[Case]:
        return [self.cases.internal[index] for index in self.plan.cases]

    def held_out(self) -> dict[str, list[tuple[Case, bool]]]:
        """The test set and each external set: their cases, and whether each leaks."""
        internal, external, placed = self.cases.internal, self.cases.external, self.placed
        flagged = list(zip(internal + external, placed.leaking, strict=True))
        parts = {
            "test": [pair for pair, at in zip(flagged, placed.places, strict=False) if at == TEST]
        }
        for number, name in enumerate(dict.fromkeys(case.dataset for case in external), 1):
            part = "external" if number == 1 else f"external{number}"
            parts[part] = [(case, leaks) for case, leaks in flagged if case.dataset == name]
        return parts

    def strata(self, cases: list[Case]) -> Strata:
        """Those that classes are balanced within, where they predict the label."""
        return strata_of(cases) if self.cases.balance_shortcuts else {}

    def job(
        self, indices: list[int], classes: list[str], seed: int, work: Workspace | None = None
    ) -> Job:
        cases = [self.cases.internal[index] for index in indices]
        labels = np.array([classes.index(case.label or "") for case in cases])
        groups, folds = (
            np.array(each)[indices] for each in (self.placed.groups, self.placed.places)
        )
        return Job(
            work or self.work,
            cases,
            labels,
            groups,
            folds,
            seed=seed,
            code=code_hash(*TRAINING),
            strata=self.strata(cases),
        )


def data_hash(cases: list[Case], clinical: Sequence[str] = ()) -> str:
    """Of all that a model is given, and the labels."""

    def given(case: Case) -> list[str | None]:
        facts = Facts.of(case)
        cells = map(facts.cell, clinical)
        return [case.key, case.label, *[facts.view] * bool(facts.view), *cells]

    return fingerprint(sorted(map(given, cases)))[:16]
