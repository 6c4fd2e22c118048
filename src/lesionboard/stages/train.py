"""Trains whatever the plan needs and earlier runs have not left behind."""

import json
import shutil
from pathlib import Path
from statistics import mean

import numpy as np

from lesionboard.console import progress, say
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.predictions import write_predictions
from lesionboard.evaluation.cohort import Cohort
from lesionboard.files import sweep_partial
from lesionboard.members.cluster import cluster
from lesionboard.members.diagnostics import attention_task, texture_task
from lesionboard.members.executor import run_tasks
from lesionboard.members.network import prepare_network
from lesionboard.members.other_findings import other_findings_tasks, read_other_findings
from lesionboard.members.processes import processes
from lesionboard.members.tasks import Task, with_needs
from lesionboard.members.trained import Schedule
from lesionboard.study.outputs import Study, TrainedMembers


def run(root: Path) -> None:
    study = Study(root)
    plan = study.plan
    sweep_partial(study.work.trained, study.work.cache / "tasks")
    job = study.job(plan.cases, plan.classes, plan.seed)
    job.members = plan.members
    schedules = {
        name: Schedule.of(member, job, plan.refit) for name, member in plan.members.items()
    }
    attention = {
        n: task for n, s in schedules.items() if (task := attention_task(job, n, s.by_fold[0][0]))
    }
    texture = texture_task(job)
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

    members, out_of_fold = {}, []
    for name, schedule in schedules.items():
        members[name], probabilities = schedule.collect(name, job)
        members[name] = members[name].model_copy(
            update={"other_findings": read_other_findings(others[name])}
        )
        out_of_fold.append(probabilities)
        if name in attention:
            scores = json.loads((attention[name].folder / "scores.json").read_bytes())
            members[name] = members[name].model_copy(update={"consistency": mean(scores)})
    folders = {name: task.key for name, task in attention.items()}
    study.write("members.json", TrainedMembers(members, folders, texture.key if texture else None))
    write_predictions(
        study.outputs / "predictions.csv",
        [f"{number}: {case.image}" for number, case in enumerate(study.training_cases, 1)],
        Pool(
            list(members),
            [member.costs for member in members.values()],
            np.stack(out_of_fold, axis=1),
        ),
        Cohort.of(study.training_cases, plan.classes, None),
        np.array(study.placed.places)[plan.cases],
    )


def _execute(study: Study, goals: list[Task]) -> None:
    work, params = study.work, study.params
    # Weights are fetched first, so that a missing one is named early, and here, so that no other
    # machine needs them.
    exports = [t for t in with_needs(goals, skip_done=True) if t.function is prepare_network]
    with processes(work, params.workers) as local, progress("Training") as update:
        run_tasks(goals if params.executor == "local" else exports, local, update, exports)
    if with_needs(goals, skip_done=True):
        with cluster(work, params.workers) as ray, progress("Training on Ray") as update:
            run_tasks(goals, ray, update)
    shutil.rmtree(work.cache / "unfinished", ignore_errors=True)  # of plans since given up
