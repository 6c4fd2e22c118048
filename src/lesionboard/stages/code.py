"""Lets stages depend on the installed code."""

from pathlib import Path

from lesionboard.runtime import code_hash


def run(root: Path) -> None:
    (root / "outputs").mkdir(exist_ok=True)
    (root / "outputs" / "code.txt").write_text(code_hash())
