"""Chooses the ensemble, and writes it as a bundle in the fastest precision that is safe."""

from pathlib import Path

from lesionboard.lifecycle.assembly import assemble
from lesionboard.lifecycle.precision import in_fastest_precision
from lesionboard.study.outputs import Study


def run(root: Path) -> None:
    study = Study(root)
    chosen = assemble(study)[1]
    in_fastest_precision(study)
    study.write("ensemble.json", chosen)
