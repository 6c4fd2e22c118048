"""Where torch runs, and in which precision."""

import copy
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch

from lesionboard.inference.architecture import Architecture, Part
from lesionboard.inference.engine import Engine, native_precision
from lesionboard.learners.networks.backbone import Backbone
from lesionboard.learners.networks.export import load_weights
from lesionboard.tasks.hardware import has_gpu


@cache
def best_device() -> torch.device:
    if has_gpu():
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Intel's newer AVX2 processors infer in it, but torch has no backward pass for them.
    trains = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() != "AVX2"
    return trains and native_precision() == "bfloat16"


def layout(device: torch.device) -> torch.memory_format:
    """Channels last is faster, but gives wrong gradients on Apple's GPUs in some versions of torch."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def _needs_float16(device: torch.device) -> bool:
    return device.type == "cuda" and not has_bfloat16(device)


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    if _needs_float16(device):
        return torch.autocast(device.type, torch.float16)
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def loss_scaler(device: torch.device) -> Any:
    """Keeps small gradients from vanishing in float16. Elsewhere it does nothing."""
    return torch.amp.GradScaler(enabled=_needs_float16(device))


def to_device(inputs: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device, then convert to float32, so that the transfer is a quarter or half the size."""
    tensor = inputs.to(device, non_blocking=inputs.is_pinned()).float()
    return tensor.contiguous(memory_format=layout(device)) if tensor.dim() == 4 else tensor


@lru_cache(maxsize=1)
def _untrained(architecture: Architecture) -> Backbone:
    """Building takes a second or more, so one serves every part and fold."""
    return Backbone(architecture, pretrained=False)


class TorchEngine(Engine):
    """Runs parts in torch, for training on an accelerator."""

    def run(self, architecture: Architecture, part: Part, inputs: np.ndarray) -> np.ndarray:
        device = best_device()
        if part not in self._compiled:
            module = copy.deepcopy(_untrained(architecture).part(part.start, part.stop))
            load_weights(module, part, self.blobs)
            self._compiled[part] = module.to(device)
        with torch.inference_mode():
            return self._compiled[part](to_device(torch.from_numpy(inputs), device)).cpu().numpy()
