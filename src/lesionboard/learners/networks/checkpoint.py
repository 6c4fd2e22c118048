"""A checkpoint after an epoch, from which training resumes: exactly, on the same kind of device."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from lesionboard.files import atomic

# A GPU trains for an epoch in less time than its checkpoint takes to write.
GPU_SECONDS_BETWEEN = 30


@dataclass
class Checkpoint:
    path: Path
    parts: list[Any]  # each has a `state_dict`
    device: torch.device
    _saved_at: float = field(default_factory=time.monotonic, init=False)

    @property
    def _generator(self) -> Any:
        return torch if self.device.type == "cpu" else torch.get_device_module(self.device)

    def save(self, progress: dict[str, Any]) -> None:
        if self.device.type != "cpu" and time.monotonic() - self._saved_at < GPU_SECONDS_BETWEEN:
            return
        self._saved_at = time.monotonic()
        state = {
            "parts": [part.state_dict() for part in self.parts],
            "random": self._generator.get_rng_state(),
            "device": self.device.type,
            "progress": progress,
        }
        with atomic(self.path) as scratch, scratch.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:
                # torch reports a full disk as an internal error.
                raise error.__context__ or error from None

    def restore(self) -> dict[str, Any] | None:
        """Load the parts, and return what was saved as the progress."""
        if not self.path.exists():
            return None
        state = torch.load(self.path, "cpu", weights_only=True)
        for part, saved in zip(self.parts, state["parts"], strict=True):
            if saved:  # a loss scaler that was off has no state
                part.load_state_dict(saved)
        if state["device"] == self.device.type:  # each kind of device has its own generator
            self._generator.set_rng_state(state["random"])
        return state["progress"]
