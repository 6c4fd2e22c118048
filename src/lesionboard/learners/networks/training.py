"""The training loop: a run of stages under a new linear classifier."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from lesionboard.errors import ParamsError
from lesionboard.inference.steps.step import Step, chain, step
from lesionboard.learners.networks.checkpoint import Checkpoint
from lesionboard.learners.networks.depthwise import speed_up_depthwise
from lesionboard.learners.networks.device import (
    best_device,
    layout,
    loss_scaler,
    mixed_precision,
    to_device,
)
from lesionboard.learners.networks.recipe import Recipe
from lesionboard.runtime import cores, in_threads

PLATEAU_FACTOR = 0.1
MAX_LOADERS = 8


@dataclass
class Examples:
    """`load(rows, epoch)` gives those rows as the stages take them; unaugmented for epoch None."""

    load: Callable[[np.ndarray, int | None], np.ndarray]
    labels: np.ndarray  # of every row
    training: np.ndarray  # rows, which may repeat
    stopping: np.ndarray  # rows of the inner split, if the recipe needs one
    class_weights: np.ndarray
    watched: np.ndarray = field(default_factory=lambda: np.array([], int))  # rows, for display only


def train(
    stages: nn.Module,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    tick: Callable[[float], None],
    resume: Path,
    show: Callable[[dict[str, float], np.ndarray], None] = lambda *_: None,
) -> tuple[Step, list[dict[str, float]]]:
    """Train `stages` in place. Returns the classifier over their output, and each epoch's metrics.

    A checkpoint is written to `resume` after each epoch, and training resumes from it. `show` gets
    each epoch's metrics, and its probabilities for the watched rows.
    """
    torch.manual_seed(seed)
    device = best_device()
    sample = torch.from_numpy(examples.load(examples.training[:1], None)).float()
    with torch.no_grad():
        width = stages(sample).shape[1]
    classifier = nn.Linear(width, len(examples.class_weights))
    # A random classifier would send noise into the pretrained stages in the first steps.
    nn.init.zeros_(classifier.weight)
    nn.init.zeros_(classifier.bias)
    model: Any = nn.Sequential(stages, nn.Dropout(recipe.dropout), classifier)
    model.to(device, memory_format=layout(device))
    if device.type == "cpu":
        speed_up_depthwise(model)
    weights = torch.tensor(examples.class_weights, dtype=torch.float32, device=device)
    criterion = nn.CrossEntropyLoss(weights, label_smoothing=recipe.label_smoothing)

    per_epoch = max(1, len(examples.training) // recipe.batch_size)
    steps = min(recipe.epochs * per_epoch, recipe.max_steps or recipe.epochs * per_epoch)
    optimizer = _optimizer(model, recipe)
    schedule = _schedule(optimizer, recipe, steps)
    scaler = loss_scaler(device)
    checkpoint = Checkpoint(resume, [model, optimizer, scaler, *filter(None, [schedule])], device)
    kept = checkpoint.restore() or {"history": [], "best": None, "watched": []}
    history: list[dict[str, float]] = kept["history"]
    random = np.random.default_rng(seed)
    for epoch in range(math.ceil(steps / per_epoch)):
        batches = np.array_split(random.permutation(examples.training), per_epoch)
        if epoch < len(history):
            tick(per_epoch / steps)
            show(history[epoch], kept["watched"][epoch].numpy())
            continue
        if recipe.early_stopping and _epochs_since_best(history) >= recipe.early_stopping:
            break
        batches = batches[: steps - epoch * per_epoch]
        model.train()
        total, seen = torch.zeros((), device=device), []
        for inputs, labels in _batches(examples, batches, epoch, device):
            with mixed_precision(device):
                loss = criterion(logits := model(inputs), labels)
            seen.append(logits.detach())
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            if recipe.schedule == "one_cycle":
                schedule.step()
            total += loss.detach()
            tick(1 / steps)
        if not total.isfinite():
            raise ParamsError(f"Training diverged in epoch {epoch + 1}: lower learning_rate")
        history.append(
            {"loss": total.item() / len(batches), "learning_rate": optimizer.param_groups[0]["lr"]}
        )
        history[-1]["auc"] = _auc(examples.labels[np.concatenate(batches)], torch.cat(seen))
        if len(examples.stopping):
            logits = _logits(model, examples, examples.stopping, recipe, device)
            truth = torch.from_numpy(examples.labels[examples.stopping])
            history[-1]["stopping_loss"] = nn.functional.cross_entropy(logits, truth).item()
            if recipe.schedule == "plateau":
                schedule.step(history[-1]["stopping_loss"])
            if recipe.early_stopping and not _epochs_since_best(history):
                kept["best"] = copy.deepcopy(model.state_dict())
        kept["watched"].append(
            _logits(model, examples, examples.watched, recipe, device).softmax(1)
        )
        checkpoint.save(kept)
        show(history[-1], kept["watched"][-1].numpy())
    if kept["best"]:
        model.load_state_dict(kept["best"])
    model.eval().cpu()
    weight, bias = classifier.weight.detach().numpy().T, classifier.bias.detach().numpy()
    return chain(step("linear", weight=weight, bias=bias), step("softmax")), history


def _epochs_since_best(history: list[dict[str, float]]) -> int:
    losses = [record["stopping_loss"] for record in history if "stopping_loss" in record]
    return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    options: dict[str, Any] = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(model.parameters(), momentum=0.9, **options)
    return torch.optim.AdamW(model.parameters(), fused=True, **options)


def _schedule(optimizer: torch.optim.Optimizer, recipe: Recipe, steps: int) -> Any:
    schedules = torch.optim.lr_scheduler
    if recipe.schedule == "plateau":
        # torch waits one epoch longer than its patience.
        patience = recipe.plateau_patience - 1
        return schedules.ReduceLROnPlateau(optimizer, factor=PLATEAU_FACTOR, patience=patience)
    if recipe.schedule == "one_cycle":
        return schedules.OneCycleLR(
            optimizer, recipe.learning_rate, total_steps=max(steps, 5), pct_start=0.25
        )
    return None


def _batches(
    examples: Examples, batches: list[np.ndarray], epoch: int | None, device: torch.device
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Loads ahead while a batch trains. A GPU needs several threads, and pinned memory."""

    def load(rows: np.ndarray) -> list[torch.Tensor]:
        tensors = map(torch.from_numpy, (examples.load(rows, epoch), examples.labels[rows]))
        return [tensor.pin_memory() if device.type == "cuda" else tensor for tensor in tensors]

    loaders = 1 if device.type == "cpu" else min(cores(), MAX_LOADERS)
    for inputs, labels in in_threads(load, batches, loaders):
        yield to_device(inputs, device), labels.to(device, non_blocking=labels.is_pinned())


@torch.no_grad()
def _logits(
    model: nn.Module, examples: Examples, rows: np.ndarray, recipe: Recipe, device: torch.device
) -> torch.Tensor:
    if not len(rows):
        return torch.zeros(0, len(examples.class_weights))
    model.eval()
    batches = np.array_split(rows, math.ceil(len(rows) / recipe.batch_size))
    with mixed_precision(device):
        logits = [model(inputs) for inputs, _ in _batches(examples, batches, None, device)]
    return torch.cat(logits).float().cpu()


def _auc(labels: np.ndarray, logits: torch.Tensor) -> float:
    """The mean over classes, each against the rest, of the batches as they were trained on."""
    from sklearn.metrics import roc_auc_score

    shares, present = logits.float().softmax(1).cpu().numpy(), np.unique(labels)
    if len(present) < 2:
        return 0.5
    return float(np.mean([roc_auc_score(labels == k, shares[:, k]) for k in present]))
