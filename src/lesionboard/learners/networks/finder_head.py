"""The finder's head: a few convolutions from frozen feature maps to a map of the lesion."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from lesionboard.inference.finder import FINER
from lesionboard.inference.sources.maps import MAP_STEP
from lesionboard.learners.networks.checkpoint import Checkpoint
from lesionboard.learners.networks.device import best_device, layout, loss_scaler, mixed_precision

WIDTH = 32
DILATIONS = (1, 2)
DROPOUT = 0.2
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
PRESENCE_WEIGHT = 0.1
STEPS_BETWEEN_CHECKPOINTS = 100


class Batch(NamedTuple):
    maps: np.ndarray  # (images, rows, columns, channels) of int8
    prompts: np.ndarray  # (images, rows, columns, 2): a box, and a click
    targets: np.ndarray  # (images, FINER * rows, FINER * columns), from 0 to 1


def _block(dilation: int) -> nn.Module:
    convolution = nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(WIDTH), nn.ReLU())


class FinderHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(channels, WIDTH, bias=False)
        self.normalise = nn.BatchNorm2d(WIDTH)
        self.prompt = nn.Conv2d(2, WIDTH, 1, bias=False)
        self.blocks = nn.ModuleList(map(_block, DILATIONS))
        # The strongest response anywhere, so that one candidate can outbid another far away.
        self.context = nn.Conv2d(WIDTH, WIDTH, 1)
        self.draw = nn.Conv2d(WIDTH, FINER**2, 3, padding=1)
        assert self.draw.bias is not None
        nn.init.constant_(self.draw.bias, -3)  # most of an image is no lesion

    def logits(self, maps: torch.Tensor, prompts: torch.Tensor, gain: float = 1) -> torch.Tensor:
        """`gain` makes up for dropped channels, after the reduction, where it costs least."""
        cells = self.normalise(gain * MAP_STEP * self.reduce(maps).permute(0, 3, 1, 2))
        cells = torch.relu(cells + 4 * self.prompt(prompts.permute(0, 3, 1, 2)))
        cells = cells + self.blocks[0](cells)
        cells = cells + self.context(cells.amax((2, 3), keepdim=True))
        for block in self.blocks[1:]:
            cells = cells + block(cells)
        return nn.functional.pixel_shuffle(self.draw(cells), FINER)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """From maps with the prompts as their last two channels, to probabilities."""
        return self.logits(inputs[..., :-2], inputs[..., -2:]).sigmoid()


def _loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy and Dice for the outline, and cross-entropy of the peak for the confidence."""
    logits, targets = logits.float().flatten(1), targets.flatten(1)
    entropy = nn.functional.binary_cross_entropy_with_logits
    chances, present = logits.sigmoid(), (targets.amax(1) > 0).float()
    dice = 2 * (chances * targets).sum(1) / ((chances + targets).sum(1) + 1)
    missed = ((1 - dice) * present).mean()
    return entropy(logits, targets) + missed + PRESENCE_WEIGHT * entropy(logits.amax(1), present)


def train_head(
    batch: Callable[[int], Batch],
    steps: int,
    seed: int,
    tick: Callable[[float], None],
    resume: Path,
) -> FinderHead:
    """Train on `batch(step)`. Checkpoints are written to `resume`, and training resumes from there."""
    torch.manual_seed(seed)
    device, channels = best_device(), batch(0).maps.shape[3]
    head = FinderHead(channels).to(device, memory_format=layout(device))  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, total_steps=max(steps, 10), pct_start=0.2
    )
    scaler = loss_scaler(device)
    checkpoint = Checkpoint(resume, [head, optimizer, scaler, schedule], device)
    done = (checkpoint.restore() or {"done": 0})["done"]
    tick(done / steps)
    for step in range(done, steps):
        maps, prompts, targets = (torch.from_numpy(array).to(device) for array in batch(step))
        kept = torch.rand(len(maps), 1, 1, channels, device=device) >= DROPOUT
        with mixed_precision(device):
            logits = head.logits((maps * kept).float(), prompts, 1 / (1 - DROPOUT))
        optimizer.zero_grad()
        scaler.scale(_loss(logits, targets)).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        tick(1 / steps)
        if (step + 1) % STEPS_BETWEEN_CHECKPOINTS == 0:
            checkpoint.save({"done": step + 1})
    return head.eval().cpu()
