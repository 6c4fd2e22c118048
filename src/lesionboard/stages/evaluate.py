"""Scores the saved bundle on the test set and on each external set."""

import json
import tempfile
from pathlib import Path

import numpy as np

from lesionboard.data.table import write_table
from lesionboard.ensemble.records import Assessment
from lesionboard.evaluation.curves import roc_curve
from lesionboard.inference.model import Model
from lesionboard.lifecycle.assessment import assessed
from lesionboard.spec import fingerprint
from lesionboard.study.outputs import Chosen, Study
from lesionboard.study.repeats import repeats_of


def run(root: Path) -> None:
    study = Study(root)
    model = Model(study.bundle)
    findings = assessed(study, model, study.read("ensemble.json", Chosen))
    repeats = [findings.metrics()]
    for repeat in repeats_of(study):
        from lesionboard.lifecycle.assembly import assemble  # it brings scikit-learn

        with tempfile.TemporaryDirectory() as scratch:
            repeat.bundle = Path(scratch)
            chosen = assemble(repeat, model.manifest.precision)[1]
            repeats.append(assessed(repeat, Model(repeat.bundle), chosen).metrics())
    extras = {
        "repeats": repeats if len(repeats) > 1 else [],
        "cases_hash": fingerprint(study.cases),
    }
    findings = findings.model_copy(update=extras)
    study.write("findings.json", findings)
    (root / "metrics.json").write_text(json.dumps(findings.metrics(), indent=1) + "\n")
    _write_plots(root / "plots", findings.classes, findings.assessments["oof"])


def _write_plots(folder: Path, classes: list[str], assessment: Assessment) -> None:
    folder.mkdir(exist_ok=True)
    labels, probabilities = np.array(assessment.labels), np.array(assessment.probabilities)
    # All classes against the rest, pooled into one curve.
    curve = roc_curve(np.eye(len(classes), dtype=bool)[labels], probabilities)
    if (positive := assessment.summary.positive_class) is not None:
        curve = roc_curve(
            labels == classes.index(positive), probabilities[:, classes.index(positive)]
        )
    write_table(
        folder / "roc.csv", ["false_positive_rate", "sensitivity"], np.round(curve, 4).T.tolist()
    )
    pairs = sorted(
        (classes[a], classes[p]) for a, p in zip(labels, assessment.predicted, strict=True)
    )
    write_table(folder / "confusion.csv", ["actual", "predicted"], pairs)
