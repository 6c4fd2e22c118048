"""Trains whatever the plan needs that is not cached from earlier runs."""

import json
import shutil
from pathlib import Path
from statistics import mean

import numpy as np

from lesionboard.console import progress, say
from lesionboard.diagnostics.tasks import attention_task, texture_task
from lesionboard.ensemble.predictions import write_predictions
from lesionboard.evaluation.cohort import Cohort
from lesionboard.files import sweep_partial
from lesionboard.members.network import prepare_network
from lesionboard.members.training import Training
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
    training = Training.of(job, plan.regions, plan.finder, plan.refit)
    tasks, finder = (
        {n: training.tasks_of(plan.members, n) for n in plan.members},
        training.finder_schedule,
    )
    attention = {
        name: task
        for name, own in tasks.items()
        if (task := attention_task(own.job, plan.members, name, own.schedule.by_fold[0][0]))
    }
    texture = texture_task(training.outlined_job, plan.members, training.outlined)
    goals = [*(finder.tasks if finder else []), *(t for own in tasks.values() for t in own.goals)]
    goals += [*attention.values(), *filter(None, [texture])]
    fresh = [
        n for n, own in tasks.items() if not all(t.folder.exists() for t in own.schedule.tasks)
    ]
    _execute(study, goals)
    say(f"Trained {len(fresh)} of {len(tasks)} members{': ' * bool(fresh)}{', '.join(fresh)}.")

    marked = finder.collect() if finder else None
    members = {name: own.collect(name, job, marked) for name, own in tasks.items()}
    for name, task in attention.items():
        scores = json.loads((task.folder / "scores.json").read_bytes())
        members[name] = members[name].model_copy(update={"consistency": mean(scores)})
    folders = {name: task.key for name, task in attention.items()}
    study.write(
        "members.json", TrainedMembers(members, folders, texture.key if texture else None, marked)
    )
    write_predictions(
        study.outputs / "predictions.csv",
        [f"{number}: {case.image}" for number, case in enumerate(study.training_cases, 1)],
        study.pool(plan.headline),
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
