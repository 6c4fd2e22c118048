"""Files named by their content, so that equal weights are stored once and damage is noticed."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from lesionboard.errors import ModelError
from lesionboard.files import atomic

NAME = re.compile(r"[0-9a-f]{32}\.(?:onnx|safetensors)")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def put(self, content: bytes, suffix: str = ".safetensors") -> str:
        name = _digest(content) + suffix
        if not (self.folder / name).exists():
            with atomic(self.folder / name) as scratch:
                scratch.write_bytes(content)
        return name

    def get(self, name: str) -> bytes:
        path = self.folder / name
        content = path.read_bytes() if NAME.fullmatch(name) and path.is_file() else b""
        if not name.startswith(_digest(content)):
            raise ModelError(
                f"{path} is missing or damaged: restore it with dvc pull or a new export"
            )
        return content
