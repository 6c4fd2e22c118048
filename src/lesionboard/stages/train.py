"""Trains whatever the plan needs that is not cached from earlier runs."""

import shutil
from pathlib import Path

import numpy as np

from lesionboard.ensemble.predictions import write_predictions
from lesionboard.evaluation.cohort import Cohort
from lesionboard.files import sweep_partial
from lesionboard.study.attempt import current_journal
from lesionboard.study.outputs import Study
from lesionboard.study.repeats import repeats_of
from lesionboard.study.training import train_plan
from lesionboard.study.training_log import TrainingLog


def run(root: Path) -> None:
    study, journal = Study(root), current_journal(root)
    plan = study.plan
    sweep_partial(study.work.trained, study.work.cache / "tasks")
    trained = train_plan(study, TrainingLog(journal, plan))
    for repeat in repeats_of(study):
        trained.repeats.append(train_plan(repeat, TrainingLog(journal, plan, repeat.number)))
    shutil.rmtree(study.cache / "unfinished", ignore_errors=True)  # left by abandoned plans
    study.write("members.json", trained)
    write_predictions(
        study.outputs / "predictions.csv",
        [f"{number}: {case.image}" for number, case in enumerate(study.training_cases, 1)],
        study.pool(plan.headline),
        Cohort.of(study.training_cases, plan.classes, None),
        np.array(study.placed.places)[plan.cases],
    )
