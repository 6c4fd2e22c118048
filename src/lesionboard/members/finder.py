"""The tasks that fit the finder inside each fold, and mark that fold's held-out cases."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lesionboard.data.regions.marks import Mark
from lesionboard.inference.finder import FINER, Finder, box_cells, click_cells
from lesionboard.members.features import engine_for
from lesionboard.members.finder_settings import FinderPlan
from lesionboard.members.job import Fold, Job
from lesionboard.members.maps import StoredMaps
from lesionboard.members.network import read_network
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import collector_paused
from lesionboard.spec import Spec
from lesionboard.tasks.running import report_progress
from lesionboard.tasks.task import Task

BATCH_SIZE = 8
BOXED, CLICKED = 0.15, 0.1  # the shares of training images that come with a prompt
BOX_JITTER = (-0.05, 0.2)  # of the lesion's side, outwards
MS_PER_TRAINED_CELL = 0.016
MS_PER_MARKED_CASE = 20


class Marked(Spec):
    """A finder, and its marks for cases that it did not learn from, by position among the cases."""

    finder: Finder
    marks: dict[int, list[Mark]]

    @classmethod
    def read(cls, folder: Path) -> "Marked":
        return cls.model_validate_json((folder / "marked.json").read_bytes())


@dataclass(frozen=True)
class FinderSchedule:
    by_fold: list[Task]
    final: list[Task]

    @classmethod
    def of(cls, plan: FinderPlan, job: Job, refit: bool) -> "FinderSchedule":
        by_fold = [_fit_task(plan, job, fold) for fold in job.folds]
        return cls(by_fold, [_fit_task(plan, job, job.all_cases)] if refit else by_fold)

    @property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(self.by_fold + self.final))

    def collect(self) -> Marked:
        finders = [Marked.read(task.folder).finder for task in self.final]
        heads = tuple(head for finder in finders for head in finder.heads)
        folds = [Marked.read(task.folder).marks for task in self.by_fold]
        return Marked(
            finder=finders[0].model_copy(update={"heads": heads}),
            marks=dict(sorted(pair for marks in folds for pair in marks.items())),
        )


def _fit_task(plan: FinderPlan, job: Job, fold: Fold) -> Task:
    assert job.maps is not None
    # Rows that share a picture are one image to the finder. A lesion that nobody outlined would
    # teach it to miss lesions, so only a normal image may go without a region.
    pictures = defaultdict(list)
    for index, label in zip(fold.training.tolist(), fold.labels.tolist(), strict=True):
        if job.cases[index].region != "none" or label == plan.normal_class:
            pictures[job.cases[index].digest].append(index)
    cells = (plan.network.view.size / (14 if "patch14" in plan.network.backbone else 8)) ** 2
    ms = plan.steps * BATCH_SIZE * cells * MS_PER_TRAINED_CELL + len(fold.held) * MS_PER_MARKED_CASE
    given = plan, job.maps.network, job.maps.shards, list(pictures.values()), fold
    return job.task(_fit, *given, seconds=2 + ms / 1000, accelerated=True)


def _fit(
    work: Workspace,
    out: Path,
    plan: FinderPlan,
    origin: Path,
    shards: list[Path],
    pictures: list[list[int]],
    fold: Fold,
) -> None:
    with collector_paused():
        import torch

        from lesionboard.learners.networks.export import export_module
        from lesionboard.learners.networks.finder_head import Batch, train_head

    network = read_network(origin)
    stored = StoredMaps(network, shards)
    side, _, channels = stored.maps.row(0).shape

    def batch(step: int) -> Batch:
        random = np.random.default_rng([fold.seed, fold.number, step])
        maps, targets = [], []
        for picture in random.integers(len(pictures), size=BATCH_SIZE):
            rows = np.array(pictures[picture]) * plan.copies + random.integers(plan.copies)
            maps.append(stored.maps.row(rows[0]))
            targets.append(np.max([stored.targets.row(row) for row in rows], axis=0))
        prompts = [_prompt(target, random) for target in targets]
        return Batch(np.stack(maps), np.stack(prompts), np.stack(targets) / np.float32(255))

    checkpoint = work.unfinished(out) / "step.pt"
    head = train_head(batch, plan.steps, fold.seed + fold.number, report_progress, checkpoint)
    part = export_module(head, torch.zeros(2, side, side, channels + 2), work.blobs)
    finder = Finder(
        network=network, heads=(part,), taught_by=plan.taught_by, normal_class=plan.normal_class
    )
    marks, engine = {}, engine_for(work, network)
    for index, case in zip(fold.held.tolist(), fold.held_cases, strict=True):
        marks[index] = finder.marks(stored.inputs(case, work.load_alone(case), engine))
    (out / "marked.json").write_text(Marked(finder=finder, marks=marks).model_dump_json())


def _prompt(target: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Now and then a box round one of the target's lesions, or a click in it, as a user would give."""
    side, draw = len(target) // FINER, random.random()
    prompt = np.zeros((side, side, 2), np.float32)
    inside = (target > 127).view(np.uint8)
    if draw >= BOXED + CLICKED or not inside.any():
        return prompt
    if draw < BOXED:
        count, _, extents, _ = cv2.connectedComponentsWithStats(inside)
        corner, sides = extents[random.integers(1, count), :4].reshape(2, 2) / len(target)
        before, after = sides * random.uniform(*BOX_JITTER, (2, 2))
        prompt[..., 0] = box_cells([*(corner - before), *(sides + before + after)], side)
    else:
        depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L1, 3)[1:-1, 1:-1].astype(float)
        y, x = divmod(random.choice(depth.size, p=depth.ravel() / depth.sum()), len(target))
        prompt[..., 1] = click_cells((np.array([x, y]) + 0.5) / len(target), side)
    return prompt
