"""final_model.py STUDY...: each tuned network refitted on all cases, against the mean of its fold models."""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from lesionboard.evaluation.cohorts import cohort_of
from lesionboard.evaluation.metrics import scores
from lesionboard.features.predictor import Predictor
from lesionboard.features.source import Inputs
from lesionboard.members.base import Fitted
from lesionboard.networks.engine import Engine
from lesionboard.study.outputs import Study


def compare(study):
    cases, engine = [case for case, _ in study.held_out()["test"]], Engine(study.work.blobs)
    labels = cohort_of(cases, study.plan.classes, None).labels
    fitted = [Fitted.read(path.parent) for path in study.work.trained.glob("tasks/*/fitted.json")]
    for name, member in study.trained.members.items():
        if study.plan.members[name].kind != "finetune":
            continue
        folds = tuple(each.replica for each in fitted if each.history in member.histories)
        averaged = Predictor(name=name, replicas=folds, accuracy=0)
        inputs = (Inputs(study.work.scans.load(case), engine) for case in cases)
        both = np.array(
            [[member.predictor.predict(each), averaged.predict(each)] for each in inputs]
        )
        print(
            name,
            "test AUC, refit and folds:",
            *(f"{scores(labels, both[:, i])['auc']:.3f}" for i in (0, 1)),
        )


for folder in sys.argv[1:]:
    with chdir(folder):
        print(folder)
        compare(Study(Path()))
