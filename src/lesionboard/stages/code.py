"""Lets stages depend on the installed code."""

from pathlib import Path

from lesionboard.versioning import study_code


def run(root: Path) -> None:
    (root / "outputs").mkdir(exist_ok=True)
    (root / "outputs" / "code.txt").write_text(
        study_code((root / "params.yaml").read_text("utf-8", "replace"))
    )
