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
from lesionboard.members.training import Training
from lesionboard.study.attempt import current_journal
from lesionboard.study.outputs import Study, TrainedMembers
from lesionboard.study.repeats import repeats_of
from lesionboard.study.running import Runner
from lesionboard.study.searching import searched_members
from lesionboard.study.training_log import TrainingLog


def run(root: Path) -> None:
    study, journal = Study(root), current_journal(root)
    plan = study.plan
    sweep_partial(study.work.trained, study.work.cache / "tasks")
    trained = _train(study, TrainingLog(journal, plan))
    for repeat in repeats_of(study):
        trained.repeats.append(_train(repeat, TrainingLog(journal, plan, repeat.number)))
    shutil.rmtree(study.cache / "unfinished", ignore_errors=True)  # left by abandoned plans
    study.write("members.json", trained)
    write_predictions(
        study.outputs / "predictions.csv",
        [f"{number}: {case.image}" for number, case in enumerate(study.training_cases, 1)],
        study.pool(plan.headline),
        Cohort.of(study.training_cases, plan.classes, None),
        np.array(study.placed.places)[plan.cases],
    )


def _train(study: Study, log: TrainingLog) -> TrainedMembers:
    plan, settled = study.plan, searched_members(study, log)
    job = study.job(plan.cases, plan.classes, plan.seed)
    training = Training.of(job, plan.regions, plan.finder, plan.refit)
    tasks = {name: training.tasks_of(settled, name) for name in settled}
    finder = training.finder_schedule
    attention = {
        name: task
        for name, own in tasks.items()
        if (task := attention_task(own.job, settled, name, own.schedule.by_fold[0][0]))
    }
    texture = texture_task(training.outlined_job, settled, training.outlined)
    goals = [*(finder.tasks if finder else []), *(t for own in tasks.values() for t in own.goals)]
    goals += [*attention.values(), *filter(None, [texture])]
    fresh = [
        n for n, own in tasks.items() if not all(t.folder.exists() for t in own.schedule.tasks)
    ]
    for name, own in tasks.items():
        log.follow_member(name, own.schedule, own.job)
    if finder:
        log.follow(None, finder.tasks)
    with Runner(study.work, study.params) as runner, progress("Training") as update:
        runner.run(goals, update, log)
    say(f"Trained {len(fresh)} of {len(tasks)} members{': ' * bool(fresh)}{', '.join(fresh)}.")

    marked = finder.collect() if finder else None
    members = {name: own.collect(name, job, marked) for name, own in tasks.items()}
    for name, task in attention.items():
        scores = json.loads((task.folder / "scores.json").read_bytes())
        members[name] = members[name].model_copy(update={"consistency": mean(scores)})
    folders = {name: task.key for name, task in attention.items()}
    return TrainedMembers(members, folders, texture.key if texture else None, marked)
