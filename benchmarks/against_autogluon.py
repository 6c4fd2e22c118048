"""A short Lesionboard run against AutoGluon MultiModal, on the same held-out patients.

    against_autogluon.py PEER_PYTHON DATA [--external DATA] [--minutes 1 2 5] [--limit 900]

PEER_PYTHON is that of an environment with autogluon.multimodal. Both products get boxes, not masks.
"""

import argparse
import json
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import measured
from PIL import Image
from sklearn.metrics import roc_auc_score

from lesionboard.data.table import write_table
from lesionboard.data.views import View
from lesionboard.evaluation.ways import predict_ways
from lesionboard.inference.batch import as_array
from lesionboard.inference.model import Model
from lesionboard.study.outputs import Study


def write_crops(study, cases, sheet):
    """The box times 1.3, at its own size."""
    rows = []
    for case in cases:
        scan = study.work.scans.load(case)
        window = View(margin=1.3).windows(scan)[0].clip(scan.pixels.shape)
        path = sheet.parent / f"{case.key}.png"
        Image.fromarray(scan.display()[window.slices]).convert("RGB").save(path)
        rows.append([path, study.plan.classes.index(case.label)])
    write_table(sheet, ["image", "label"], rows)


def score(labels, probabilities):
    probabilities = np.array(probabilities)
    if probabilities.shape[1] == 2:
        return f"AUC {roc_auc_score(labels, probabilities[:, 1]):.3f}"
    return f"accuracy {np.mean(probabilities.argmax(axis=1) == labels):.3f}"


def run_ours(options, minutes, folder):
    """Returns the held-out labels. It leaves the peer's sheets beside the study."""
    root = folder.parent
    external = ["--external", options.external] if options.external else []
    settings = ["--set", f"budget_minutes={minutes}", "--set", "data.regions=box"]
    settings += ["--set", "finder=null"]  # the peer is given its crops, and learns to find nothing
    ours = measured("lesionboard", "init", folder, "--data", options.data, *external, *settings)[0]
    ours += measured("lesionboard", "run", folder)[0]
    with chdir(folder):
        study = Study(Path())
        held = study.held_out()["external" if options.external else "test"]
        held = [case for case, leaks in held if not leaks]
        labels = [study.plan.classes.index(case.label) for case in held]
        found = as_array(
            predict_ways(Model(study.bundle), held, ["given"], study.work.scans.load)["given"]
        )
        print(
            f"Lesionboard, {minutes} min: {score(labels, found)} on {len(held)} cases, {ours:.0f} s in all"
        )
        metrics = json.loads(Path("metrics.json").read_text())
        print(
            f"  out of fold, AUC {metrics['oof_auc']:.3f} and accuracy {metrics['oof_accuracy']:.3f}"
        )
        print(f"  {', '.join(study.plan.members)}", flush=True)
        cases, folds = study.training_cases, np.array(study.placed.places)[study.plan.cases]
        write_crops(study, [cases[i] for i in np.flatnonzero(folds > 0)], root / "train.csv")
        write_crops(study, [cases[i] for i in np.flatnonzero(folds == 0)], root / "tuning.csv")
        write_crops(study, held, root / "held.csv")
    return labels


def compare(options, root):
    for minutes in options.minutes:
        labels = run_ours(options, minutes, root / f"study-{minutes}")
    for batch in ("default", "16"):
        script = Path(__file__).with_name("autogluon_fit.py")
        words = [options.peer, "-I", script, root, batch, str(options.limit)]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        seconds, found = json.loads((root / f"{batch}.json").read_text())
        print(
            f"AutoGluon, batch {batch}: {score(labels, found)}, {seconds:.0f} s of fitting",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("data")
    parser.add_argument("--external")
    parser.add_argument("--minutes", nargs="+", default=["1"])
    parser.add_argument("--limit", type=int, default=900)
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))
