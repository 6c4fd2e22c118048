"""What this machine has."""

import shutil


def has_gpu() -> bool:
    """Whether torch can use an NVIDIA GPU. torch is imported only where there may be one."""
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return torch.cuda.is_available()
