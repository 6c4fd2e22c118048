"""Writes the simulated liver phantoms."""

from pathlib import Path

from lesionboard.console import say
from lesionboard.data.phantoms import write_phantoms
from lesionboard.study.params import read_params


def run(root: Path) -> None:
    patients = read_params(root).data.simulated_patients or 0
    write_phantoms(root / "data" / "simulated", patients, seed=0)
    say(f"Simulated liver ultrasound of {patients} patients.")
