"""Where a user's own copy of pretrained weights lies."""

from pathlib import Path


def weights_file(weights_dir: str, backbone: str) -> Path:
    return Path(weights_dir, f"{backbone.replace('/', '--')}.safetensors")
