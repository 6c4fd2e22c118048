"""Chooses the ensemble, and writes it as a bundle in the fastest precision that is safe."""

from pathlib import Path

from lesionboard.blobs import Blobs
from lesionboard.inference.engine import Engine, native_precision
from lesionboard.inference.manifest import write_bundle
from lesionboard.inference.model import Model
from lesionboard.lifecycle.assembly import assemble
from lesionboard.lifecycle.building import safe_precision
from lesionboard.runtime import evenly_spaced
from lesionboard.study.outputs import Study

PRECISION_CASES = 48


def run(root: Path) -> None:
    study = Study(root)
    manifest, chosen = assemble(study)
    if native_precision() == "bfloat16":
        # Rounding may tip the finder between two equal candidates, which is no drift.
        sample = [c for c in study.training_cases if c.region != "none" or not manifest.finder]
        scans = [study.work.load(case) for case in evenly_spaced(sample, PRECISION_CASES)]
        reduced = Engine(Blobs(study.bundle / "blobs"), "bfloat16")
        precision = safe_precision(Model(study.bundle), reduced, scans)
        write_bundle(study.bundle, manifest.model_copy(update={"precision": precision}), [])
    study.write("ensemble.json", chosen)
