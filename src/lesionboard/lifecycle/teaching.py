"""The student of a study's ensemble: its plan, and the answers that it learns from."""

from functools import cached_property
from pathlib import Path

import numpy as np

from lesionboard.console import progress
from lesionboard.data.case import Case, covers
from lesionboard.data.profile import profile_of
from lesionboard.data.views import View
from lesionboard.ensemble.settings import Ensembling
from lesionboard.inference.locating import locate
from lesionboard.inference.manifest import Way
from lesionboard.inference.model import Model
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.members.finder_settings import FinderPlan
from lesionboard.members.maps import Maps
from lesionboard.members.shape import Shape
from lesionboard.members.student import Student
from lesionboard.members.trained import Trained
from lesionboard.members.workspace import Workspace
from lesionboard.members.zones import Zones
from lesionboard.planning.regions import ENOUGH_IMAGES
from lesionboard.runtime import counted, in_threads
from lesionboard.study.outputs import Study, TrainedMembers
from lesionboard.study.training import train_plan
from lesionboard.study.training_log import TrainingLog

BACKBONE, LAYERS = "tf_efficientnetv2_s.in21k", (4,)
FINDER_BACKBONE = "efficientnet_b0.ra_in1k"  # a fifth of the arithmetic, for 0.02 of Dice
LESION_SIZE, WHOLE_SIZE, CLOSE_SIZE = 160, 224, 128
MOST_COPIES = 2


class Distilled(Study):
    """The study as the student sees it: the same cases and folds, with another plan and bundle."""

    def __init__(self, study: Study, teacher: Model, backbone: str | None, scratch: Path) -> None:
        super().__init__(study.root)
        self._scratch, self.bundle = scratch, scratch / "bundle"
        self.params = study.params.model_copy(update={"ensemble": Ensembling(prefer="balanced")})
        self.cases, self.placed = study.cases, study.placed
        plan, name = study.plan, backbone or BACKBONE
        profile = profile_of(study.training_cases, plan.regions, study.work.load)
        view = View(
            size=LESION_SIZE,
            whole_size=WHOLE_SIZE,
            margin=1.6,
            square=True,
            remove_labels="auto",
            remove_calipers=True,
        )
        layers = LAYERS if name == BACKBONE else None
        wanted = Student(kind="student", backbone=name, view=view, layers=layers)
        student = wanted.adapted(plan.regions)
        assert student is not None
        student = student.sized(profile).taught(teachers_answers(study, teacher))
        finder = plan.finder and _finder(plan.finder, backbone or FINDER_BACKBONE, len(plan.cases))
        # These need no pass of their own, and bring the teacher's other kinds of evidence.
        free = {
            n: m for n, m in plan.members.items() if isinstance(m, Maps | Shape) and not m.search
        }
        changes = {"members": {**free, "student": student}, "finder": finder, "refit": False}
        self.plan = plan.model_copy(update=changes)

    @property
    def work(self) -> Workspace:
        return Workspace(self._scratch, self.cache, super().work.weights_dir)

    @cached_property
    def trained(self) -> TrainedMembers:
        return train_plan(self, TrainingLog(None, self.plan))

    def voters(self, way: Way) -> dict[str, Trained]:
        """A found outline is too rough for its shape to have one of so few votes."""
        return {
            name: trained
            for name, trained in self.trained.members.items()
            if way == "given" or not isinstance(self.plan.members[name], Shape)
        }


def _finder(teachers: FinderPlan, backbone: str, cases: int) -> FinderPlan:
    size = min(teachers.network.view.size, WHOLE_SIZE)
    view = teachers.network.view.model_copy(update={"size": size})
    network = Zones(kind="zones", backbone=backbone, view=view, region="none")
    copies = int(np.clip(round(ENOUGH_IMAGES / cases), 1, MOST_COPIES))
    return teachers.model_copy(
        update={
            "network": network,
            "copies": copies,
            "close_ups": copies * bool(teachers.close_ups),
            "close_size": min(size, CLOSE_SIZE),
            "rounds": 1,
        }
    )


def teachers_answers(study: Study, teacher: Model) -> dict[str, np.ndarray]:
    """For each case that the student reads, the teacher's probabilities as (folds, classes).

    Each fold's come from the teacher's copies that never saw that fold. Else its labels would reach
    the student's out-of-fold answers, on which the calibration and the cut-off are fitted.
    """
    plan, manifest = study.plan, teacher.manifest
    normal = manifest.normal_class if plan.regions != "none" else None
    cases = [
        c for c in study.training_cases if covers(c.region, plan.regions) and c.label != normal
    ]
    classes = [index for index, name in enumerate(manifest.classes) if name != normal]
    folds = len({study.placed.places[index] for index in plan.cases})
    engine = teacher.engine.for_many(len(cases))

    def without(fold: int, member: Predictor) -> Predictor:
        bags = len(member.replicas) // folds
        own = member.replicas if plan.refit else member.replicas[fold * bags : (fold + 1) * bags]
        return member.model_copy(update={"replicas": own})

    def answer(case: Case) -> np.ndarray:
        located = locate(manifest, teacher.inputs(study.work.load(case), engine))
        own = manifest.answering(located.way)
        shares = [
            np.concatenate([located.shares(own, without(fold, m))[0] for m in own.members])
            for fold in range(folds)
        ]
        return engine.step(own.combiner)(np.array(shares))[:, classes]

    with progress("Asking the teacher") as update:
        answers = counted(in_threads(answer, cases), len(cases), update)
        return {case.key: shares for case, shares in zip(cases, answers, strict=True)}
