"""transfer.py STUDY...: the AUC on each study's external set, for each rule that chooses an ensemble.

Every trained member answers the external cases with their regions. Nothing is trained.
"""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from lesionboard.ensemble.selection import select
from lesionboard.inference.engine import Engine, native_precision
from lesionboard.inference.sources.base import Inputs
from lesionboard.runtime import in_threads
from lesionboard.study.outputs import Study


def aucs(study):
    plan, pool = study.plan, study.pool()
    external = [case for case, leaks in study.held_out()["external"] if not leaks]
    engine = Engine(study.work.blobs, native_precision()).for_many(len(external))

    def answers(case):
        inputs = Inputs(study.work.load(case), engine)
        return [member.predictor.predict(inputs) for member in study.trained.members.values()]

    shares = np.array(list(in_threads(answers, external)))
    labels, truth = (
        np.array([plan.classes.index(case.label) for case in cases])
        for cases in (study.training_cases, external)
    )
    groups, folds = (np.array(a)[plan.cases] for a in (study.placed.groups, study.placed.places))
    rules, strata = {"plain mean": shares.mean(axis=1)}, study.strata(study.training_cases)
    for prefer in ("cheapest", "balanced"):
        settings = study.params.ensemble.model_copy(update={"prefer": prefer})
        found = select(pool, labels, groups, folds, settings, strata=strata)
        rules[f"{prefer} ({found.chosen})"] = found.candidates[found.chosen].predict(shares)
    return {name: roc_auc_score(truth, own[:, 1]) for name, own in rules.items()}


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        with chdir(folder):
            print(
                folder,
                *(f"{name} {auc:.3f}" for name, auc in aucs(Study(Path())).items()),
                sep=" | ",
            )
