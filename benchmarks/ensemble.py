"""ensemble.py [CASES...]: the weight search, then the liver paper's sweep, on simulated predictions."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import optuna
from common import measured, timed

from lesionboard.ensemble.combiners import create_combiner
from lesionboard.inference.steps.evidence import fuse_evidence


def weight_search(seed):
    from builders import simulated_members

    x, y = simulated_members(51_000, 16, 4, seed, signal=1.2)

    def accuracy(weights, cases):
        return ((weights @ x[cases]).argmax(axis=1) == y[cases]).mean()

    def plain():
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)
        )
        study.optimize(
            lambda t: accuracy(
                np.array([t.suggest_float(f"w{m}", 0, 1) for m in range(16)]), slice(1000)
            ),
            500,
        )
        return np.array(list(study.best_params.values()))

    slow, searched = timed(plain)
    quick, solved = timed(lambda: create_combiner("weighted").fit(x[:1000], y[:1000]).weights_, 3)
    fresh = [
        f"{accuracy(weights, slice(1000, None)):.4f}" for weights in (solved, searched, np.ones(16))
    ]
    print(
        f"solver {1000 * quick:.1f} ms, Optuna {slow:.1f} s, {slow / quick:.0f}x; on fresh "
        f"cases (solver, Optuna, equal): {fresh}"
    )


def sweep(cases):
    from builders import simulated_members, write_rows

    x, y = simulated_members(cases, 16, 4, signal=1.2)
    rows = [
        {"case": case, "member": member, "label": y[case]}
        | {f"p_{c}": f"{p:.5f}" for c, p in enumerate(x[case, member])}
        for case in range(cases)
        for member in range(16)
    ]
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory = measured(
            "lesionboard",
            "ensemble",
            write_rows(Path(folder, "in.csv"), rows),
            "--out",
            f"{folder}/out",
        )
    print(f"sweep of {cases} cases, with report and MLflow: {seconds:.0f} s, {memory:.0f} MB")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for seed in range(3) if len(sys.argv) == 1 else ():
        weight_search(seed)
    x = np.random.default_rng(0).dirichlet(np.ones(3), (100_000, 4))
    print(
        f"evidence fusion of 100,000 cases, all falling back: "
        f"{timed(lambda: fuse_evidence(x, np.full(4, 0.9), 0))[0]:.2f} s"
    )
    for cases in sys.argv[1:] or [1000]:
        sweep(int(cases))
