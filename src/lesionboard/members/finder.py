"""The tasks that fit the finder inside each fold, and mark that fold's held-out cases."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from lesionboard.data.regions.marks import Mark, Outline
from lesionboard.inference.finder import CONVINCING, FINER, Finder, Pass, box_cells, click_cells
from lesionboard.members.base import Fitted
from lesionboard.members.features import engine_for
from lesionboard.members.finder_examples import stored_examples
from lesionboard.members.finder_settings import FinderPlan
from lesionboard.members.job import Fold, Job, SharedMaps
from lesionboard.members.maps import Maps, StoredMaps
from lesionboard.members.network import read_network
from lesionboard.members.workspace import Workspace
from lesionboard.members.zones import Zones
from lesionboard.runtime import collector_paused
from lesionboard.spec import Spec
from lesionboard.tasks.running import report_progress
from lesionboard.tasks.task import Task

BATCH_SIZE = 8
BOXED, CLICKED = 0.15, 0.1  # the shares of training images that come with a prompt
UNUSUAL_SHARE, SURE = 0.05, 0.99
BOX_JITTER = (-0.05, 0.2)  # of the lesion's side, outwards
MS_PER_STEP, MS_PER_TRAINED_CELL = 4, 0.006
MS_PER_MARKED_CASE = 20
USUAL_ROUNDS = 2  # of close-ups


class Marked(Spec):
    """A finder, and its marks for cases that it did not learn from, by position among the cases."""

    finder: Finder
    marks: dict[int, list[Mark]]

    def reported(self, case: int) -> list[Outline]:
        return [mark.outline for mark in self.marks[case] if mark.confidence >= CONVINCING]

    @classmethod
    def read(cls, folder: Path) -> Marked:
        return cls.model_validate_json((folder / "marked.json").read_bytes())


@dataclass(frozen=True)
class FinderSchedule:
    by_fold: list[Task]
    final: list[Task]

    @classmethod
    def of(cls, plan: FinderPlan, job: Job, refit: bool) -> FinderSchedule:
        assert job.maps is not None
        maps = job.maps
        close = plan.close_network
        close_ups = stored_examples(job, close, plan.close_ups) if plan.close_ups else None

        def fitted(fold: Fold) -> Task:
            pictures = _pictures(job, fold, plan.normal_class)
            passes = [_fit_task(job, fold, plan.network, maps, pictures, plan.steps)]
            if close_ups:
                lesions = [[i] for rows in pictures for i in rows if job.cases[i].region != "none"]
                passes.append(_fit_task(job, fold, close, close_ups, lesions, plan.steps))
            screens = _screen_tasks(job, fold, plan.normal_class)
            seconds = 2 + len(fold.held) * marking_ms(plan, job) / 1000
            given = plan, passes, screens, maps.shards, fold
            return job.task(_mark, *given, seconds=seconds, accelerated=True)

        by_fold = [fitted(fold) for fold in job.folds]
        return cls(by_fold, [fitted(job.all_cases)] if refit else by_fold)

    @property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(self.by_fold + self.final))

    def collect(self) -> Marked:
        finders = [Marked.read(task.folder).finder for task in self.final]
        passes = {
            "whole": _together([finder.whole for finder in finders]),
            "close": _together([finder.close for finder in finders if finder.close]),
            "screens": tuple(screen for finder in finders for screen in finder.screens),
        }
        folds = [Marked.read(task.folder).marks for task in self.by_fold]
        marks = dict(sorted(pair for each in folds for pair in each.items()))
        # A finder that never saw a normal image is fairly sure of something in any image, so what
        # is convincing is judged against its confidence in lesions.
        usual = np.quantile([each[0].confidence for each in marks.values()], UNUSUAL_SHARE)
        changes = passes | {"usual_confidence": float(np.clip(usual, CONVINCING, SURE))}
        return Marked(finder=finders[0].model_copy(update=changes), marks=marks)


def marking_ms(plan: FinderPlan, job: Job) -> float:
    """Estimated for one case, once the whole image's maps are at hand."""
    if not plan.close_ups:
        return MS_PER_MARKED_CASE
    return MS_PER_MARKED_CASE + min(plan.rounds, USUAL_ROUNDS) * plan.close_network.network_ms(job)


def _together(passes: list[Pass]) -> Pass | None:
    heads = tuple(head for each in passes for head in each.heads)
    return Pass(network=passes[0].network, heads=heads) if passes else None


def _pictures(job: Job, fold: Fold, normal_class: int | None) -> list[list[int]]:
    """The fold's training rows, by picture.

    A lesion that nobody outlined would teach the finder to miss lesions, so only a normal image
    may go without a region.
    """
    pictures = defaultdict(list)
    for index, label in zip(fold.training.tolist(), fold.labels.tolist(), strict=True):
        if job.cases[index].region != "none" or label == normal_class:
            pictures[job.cases[index].digest].append(index)
    return list(pictures.values())


def _screen_tasks(job: Job, fold: Fold, normal_class: int | None) -> list[Task]:
    """A classifier of normal against any lesion, outlined or not, on the whole image's maps."""
    if normal_class is None:
        return []
    labels, key = (fold.labels != normal_class).astype(int), f"{fold.key} without {normal_class}"
    any_lesion = replace(fold, key=key, labels=labels, classes=2)
    return [Maps(kind="maps", region="none").fit(job, any_lesion, 0)]


def _fit_task(
    job: Job, fold: Fold, network: Zones, maps: SharedMaps, pictures: list[list[int]], steps: int
) -> Task:
    cells = (network.view.size / (network.patch or 8)) ** 2
    seconds = 2 + steps * (MS_PER_STEP + BATCH_SIZE * cells * MS_PER_TRAINED_CELL) / 1000
    given = maps.network, maps.shards, pictures, steps, fold.seed + fold.number
    return job.task(_fit, *given, seconds=seconds, accelerated=True)


def _fit(
    work: Workspace,
    out: Path,
    origin: Path,
    shards: list[Path],
    pictures: list[list[int]],
    steps: int,
    seed: int,
) -> None:
    with collector_paused():
        import torch

        from lesionboard.learners.networks.export import export_module
        from lesionboard.learners.networks.finder_head import Batch, train_head

    network = read_network(origin)
    stored, prompted = StoredMaps(network, shards), network.view.kind == "whole"
    copies, side, _, channels = stored.maps.case(0).shape

    def batch(step: int) -> Batch:
        random = np.random.default_rng([seed, step])
        maps, targets = [], []
        for picture in random.integers(len(pictures), size=BATCH_SIZE):
            rows = np.array(pictures[picture]) * copies + random.integers(copies)
            across = slice(None, None, random.choice([1, -1]))  # mirrored maps are free
            maps.append(stored.maps.row(rows[0])[:, across])
            targets.append(np.max([stored.targets.row(row) for row in rows], axis=0)[:, across])
        prompts = [_prompt(target, random) * prompted for target in targets]
        return Batch(np.stack(maps), np.stack(prompts), np.stack(targets) / np.float32(255))

    head = train_head(batch, steps, seed, report_progress, work.unfinished(out) / "step.pt")
    part = export_module(head, torch.zeros(2, side, side, channels + 2), work.blobs)
    (out / "pass.json").write_text(Pass(network=network, heads=(part,)).model_dump_json())


def _mark(
    work: Workspace,
    out: Path,
    plan: FinderPlan,
    passes: list[Path],
    screens: list[Path],
    shards: list[Path],
    fold: Fold,
) -> None:
    whole, *close = (Pass.model_validate_json((p / "pass.json").read_bytes()) for p in passes)
    finder = Finder(
        whole=whole,
        close=next(iter(close), None),
        rounds=plan.rounds,
        taught_by=plan.taught_by,
        normal_class=plan.normal_class,
        screens=tuple(Fitted.read(screen).replica for screen in screens),
    )
    marks, stored, engine = {}, StoredMaps(whole.network, shards), engine_for(work, whole.network)
    for index, case in zip(fold.held.tolist(), fold.held_cases, strict=True):
        marks[index] = finder.marks(stored.inputs(case, work.load_alone(case), engine))
        report_progress(1 / len(fold.held))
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
