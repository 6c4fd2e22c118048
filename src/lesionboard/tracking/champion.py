"""champion.json: which bundle was the champion, for a clone or a study that lost its registry.

It is kept in git, and only ever follows the registry.
"""

import json
from contextlib import suppress
from pathlib import Path

from lesionboard.files import atomic

CHAMPION_FILE = "champion.json"


def read_champions(folder: Path) -> dict[str, str | None] | None:
    """Each model's champion, as its bundle's hash. None if the file is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads((folder / CHAMPION_FILE).read_bytes()), dict):
            return found
    return None


def write_champion(folder: Path, name: str, bundle: str | None) -> None:
    before = read_champions(folder) or {}
    if (after := before | {name: bundle}) != before:
        with atomic(folder / CHAMPION_FILE, durable=True) as scratch:
            text = json.dumps(after, indent=1, ensure_ascii=False)
            scratch.write_text(f"{text}\n", encoding="utf-8")
