"""A member's tasks, and what they add up to once they have run."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from lesionboard.blobs import Blobs
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.members.base import Fitted, Member
from lesionboard.members.job import Job
from lesionboard.spec import Spec
from lesionboard.tasks.running import seconds_taken
from lesionboard.tasks.task import Task

HEAD_MS = 0.1
MS_PER_HEAD_BYTE = 1e-6


class Trained(Spec):
    predictor: Predictor
    histories: list[list[dict[str, float]]]  # for each fold, a record of each epoch
    costs: dict[str, float]  # estimated milliseconds to serve, by piece of work
    fit_seconds: float
    consistency: float | None = None
    # By training case: out-of-fold probabilities for each lesion but its largest.
    other_findings: dict[int, list[list[float]]] = {}
    out_of_fold: str = ""  # the blob of its probabilities; absent in version 0.1.0

    def probabilities(self, blobs: Blobs) -> np.ndarray:
        """Out of fold, as (training cases, classes)."""
        return safetensors.numpy.load(blobs.get(self.out_of_fold))["probabilities"]


@dataclass(frozen=True)
class Schedule:
    by_fold: list[list[Task]]  # a task for each bag
    final: list[Task]

    @classmethod
    def of(cls, member: Member, job: Job, refit: bool) -> "Schedule":
        bags, blind = range(member.bags), job.without_folds()
        by_fold = [[member.fit(blind, fold, bag) for bag in bags] for fold in job.folds]
        if refit:
            return cls(by_fold, [member.fit(blind, job.all_cases, bag) for bag in bags])
        return cls(by_fold, [task for tasks in by_fold for task in tasks])

    @property
    def tasks(self) -> list[Task]:
        return list(
            dict.fromkeys([*(task for tasks in self.by_fold for task in tasks), *self.final])
        )

    def collect(self, name: str, job: Job) -> Trained:
        out_of_fold = np.zeros((len(job.cases), job.all_cases.classes))
        histories = []
        for fold, tasks in zip(job.folds, self.by_fold, strict=True):
            bags = [Fitted.read(task.folder) for task in tasks]
            out_of_fold[fold.held] = np.mean([bag.held_out for bag in bags], axis=0)
            histories.append(bags[0].history)
        replicas = tuple(Fitted.read(task.folder).replica for task in self.final)
        accuracy = float((out_of_fold.argmax(axis=1) == job.all_cases.labels).mean())
        predictor = Predictor(name=name, replicas=replicas, accuracy=accuracy)
        shares = out_of_fold / out_of_fold.sum(axis=1, keepdims=True)
        return Trained(
            predictor=predictor,
            histories=histories,
            costs=_serving_costs(predictor, job),
            fit_seconds=sum(map(seconds_taken, self.tasks)),
            out_of_fold=job.work.blobs.put(safetensors.numpy.save({"probabilities": shares})),
        )


def _serving_costs(predictor: Predictor, job: Job) -> dict[str, float]:
    costs = {}
    for replica in predictor.replicas:
        head_bytes = (job.work.blobs.folder / replica.head).stat().st_size
        costs[replica.head] = HEAD_MS + MS_PER_HEAD_BYTE * head_bytes
        for source in replica.sources:
            costs |= source.serving_costs(job.sizes)
    return costs
