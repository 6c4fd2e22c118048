"""Trains whatever the plan needs that is not cached from earlier runs."""

import json
import shutil
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from lesionboard.console import progress, say
from lesionboard.diagnostics.tasks import attention_task, texture_task
from lesionboard.ensemble.predictions import write_predictions
from lesionboard.evaluation.cohort import Cohort
from lesionboard.files import sweep_partial
from lesionboard.members.network import prepare_network
from lesionboard.members.other_findings import other_findings_tasks, read_other_findings
from lesionboard.members.trained import Schedule
from lesionboard.study.outputs import Study, TrainedMembers
from lesionboard.tasks.cluster import cluster
from lesionboard.tasks.executor import run_tasks
from lesionboard.tasks.processes import processes
from lesionboard.tasks.task import Task, with_needs


def run(root: Path) -> None:
    study = Study(root)
    plan = study.plan
    sweep_partial(study.work.trained, study.work.cache / "tasks")
    job = study.job(plan.cases, plan.classes, plan.seed)
    schedules = {
        name: Schedule.of(member.linked(plan.members), job, plan.refit)
        for name, member in plan.members.items()
    }
    attention = {
        n: task
        for n, s in schedules.items()
        if (task := attention_task(job, plan.members, n, s.by_fold[0][0]))
    }
    texture = texture_task(job, plan.members)
    goals = [task for schedule in schedules.values() for task in schedule.tasks]
    others = {name: other_findings_tasks(job, s.by_fold) for name, s in schedules.items()}
    if plan.regions == "none":
        others = {name: [] for name in schedules}
    goals += [task for tasks in others.values() for task in tasks]
    goals += [*attention.values(), *filter(None, [texture])]
    fresh = [
        name for name, s in schedules.items() if not all(task.folder.exists() for task in s.tasks)
    ]
    _execute(study, goals)
    say(f"Trained {len(fresh)} of {len(schedules)} members{': ' * bool(fresh)}{', '.join(fresh)}.")

    members = {}
    for name, schedule in schedules.items():
        extras: dict[str, Any] = {"other_findings": read_other_findings(others[name])}
        if name in attention:
            scores = json.loads((attention[name].folder / "scores.json").read_bytes())
            extras["consistency"] = mean(scores)
        members[name] = schedule.collect(name, job).model_copy(update=extras)
    folders = {name: task.key for name, task in attention.items()}
    study.write("members.json", TrainedMembers(members, folders, texture.key if texture else None))
    write_predictions(
        study.outputs / "predictions.csv",
        [f"{number}: {case.image}" for number, case in enumerate(study.training_cases, 1)],
        study.pool(),
        Cohort.of(study.training_cases, plan.classes, None),
        np.array(study.placed.places)[plan.cases],
    )


def _execute(study: Study, goals: list[Task]) -> None:
    work, params = study.work, study.params
    # Fetch weights first, so that missing ones are reported early, and on this machine, so that no
    # other needs them.
    exports = [t for t in with_needs(goals, skip_done=True) if t.function is prepare_network]
    with processes(work, params.workers) as local, progress("Training") as update:
        run_tasks(goals if params.executor == "local" else exports, local, update, exports)
    if with_needs(goals, skip_done=True):
        with cluster(work, params.workers) as ray, progress("Training on Ray") as update:
            run_tasks(goals, ray, update)
    shutil.rmtree(work.cache / "unfinished", ignore_errors=True)  # left by abandoned plans
