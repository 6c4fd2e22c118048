"""Nested out-of-fold scores of parts of finished studies' ensembles: ablation.py STUDY...

Each row repeats the whole choice of ensemble on some of the members. Nothing is trained.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.predictions import read_predictions
from lesionboard.ensemble.selection import select
from lesionboard.study.outputs import Study

ROWS = {
    "all members": lambda name, member: True,
    "no fine-tuned network": lambda name, member: member.kind != "finetune",
    "no zones": lambda name, member: member.kind != "zones",
    "no whole or context view": lambda name, member: not name.endswith(("whole", "context")),
    "no DINOv2": lambda name, member: not name.startswith("dinov2"),
    "no mask channel or shape": lambda name, member: not name.endswith(("outline", "shape")),
    "the first member alone": lambda name, member: name == "efficientnetv2-lesion",
}


def nested_score(study, keep):
    plan, pool = study.plan, read_predictions(study.outputs / "predictions.csv").pool
    names = [name for name in pool.names if keep(name, plan.members[name])]
    if not names:
        return ""
    costs = [study.trained.members[name].costs for name in names]
    pool = Pool(names, costs, pool.probabilities[:, [pool.names.index(name) for name in names]])
    labels = np.array([plan.classes.index(case.label) for case in study.training_cases])
    groups, folds = (np.array(a)[plan.cases] for a in (study.placed.groups, study.placed.places))
    nested = select(pool, labels, groups, folds, study.params.ensemble).nested
    if len(plan.classes) == 2:
        return f"{roc_auc_score(labels, nested[:, 1]):.3f}"
    return f"{np.mean(nested.argmax(axis=1) == labels):.3f}"


if __name__ == "__main__":
    studies = [Study(Path(folder)) for folder in sys.argv[1:]]
    for title, keep in ROWS.items():
        print("|", title, "|", " | ".join(nested_score(study, keep) for study in studies), "|")
