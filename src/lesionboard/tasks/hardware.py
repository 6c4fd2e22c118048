"""What this machine has."""

import shutil


def has_gpu() -> bool:
    """Whether torch can use an NVIDIA GPU. torch is imported only where there may be one."""
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError:  # a card that is older than torch's kernels is listed all the same
        return False
    return True


def gpu_memory() -> int:
    """In bytes."""
    import torch

    return torch.cuda.get_device_properties(0).total_memory
