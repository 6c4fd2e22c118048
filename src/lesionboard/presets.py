"""Where the presets are. The command's help lists them, so this imports nothing heavy."""

from pathlib import Path

PRESETS = Path(__file__).parent / "pipelines"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))
