"""drift.py STUDY: how often batches of 50 from the study's test and external sets are called drifted."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lesionboard.inference.drift import DriftTest
from lesionboard.inference.model import Model
from lesionboard.lifecycle.drift import observe_all
from lesionboard.study.outputs import Study

BATCH, BATCHES = 50, 200

if __name__ == "__main__":
    os.chdir(sys.argv[1])  # the cases' paths start there
    study, random = Study(Path()), np.random.default_rng(0)
    model = Model(study.bundle)
    test = DriftTest(model)
    for part, flagged in study.held_out().items():
        cases = [case for case, _ in flagged]
        patients = np.unique([case.person for case in cases], return_inverse=True)[1]
        for way in model.manifest.ways:
            bare = [replace(case, masks=(), box=None) for case in cases]
            seen = observe_all(model, bare if way == "alone" else cases)
            for unit, groups in (("cases", np.arange(len(cases))), ("whole patients", patients)):
                orders = (
                    random.permutation(groups.max() + 1)[groups].argsort() for _ in range(BATCHES)
                )
                found = [test([seen[index] for index in order[:BATCH]]) for order in orders]
                shares = {a: np.mean([a in each.moved for each in found]) for a in found[0].aspects}
                print(
                    f"{part} ({len(cases)} cases), {way}, drawn by {unit}:",
                    f"{np.mean([each.drifted for each in found]):.1%} drifted;",
                    ", ".join(f"{aspect} {share:.0%}" for aspect, share in shares.items()),
                )
