"""final_model.py STUDY...: each tuned network's refit against the mean of its fold models.

The studies must have run with final_model=refit.
"""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.metrics import scores
from lesionboard.inference.engine import Engine
from lesionboard.inference.sources.base import Inputs
from lesionboard.inference.sources.predictor import Predictor
from lesionboard.members.base import Fitted
from lesionboard.study.outputs import Study


def compare(study):
    cases, engine = [case for case, _ in study.held_out()["test"]], Engine(study.work.blobs)
    labels = Cohort.of(cases, study.plan.classes, None).labels
    fitted = [Fitted.read(path.parent) for path in study.work.trained.glob("tasks/*/fitted.json")]
    for name, member in study.trained.members.items():
        if study.plan.members[name].kind != "finetune" or study.plan.members[name].bags > 1:
            continue
        folds = tuple(each.replica for each in fitted if each.history in member.histories)
        averaged = Predictor(name=name, replicas=folds, accuracy=0)
        inputs = (Inputs(study.work.scans.load(case), engine) for case in cases)
        both = np.array(
            [[member.predictor.predict(each), averaged.predict(each)] for each in inputs]
        )
        refit, mean = (scores(labels, p, p.argmax(axis=1)) for p in both.swapaxes(0, 1))
        print(name, *(f"{key} {refit[key]:.3f} / {mean[key]:.3f}" for key in ("auc", "log_loss")))


for folder in sys.argv[1:]:
    with chdir(folder):
        print(folder, "test set, refit / folds")
        compare(Study(Path()))
