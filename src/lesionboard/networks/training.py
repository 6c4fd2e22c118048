"""The training loop: a run of stages under a new linear classifier."""

import copy
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from lesionboard.errors import ParamsError
from lesionboard.networks.depthwise import speed_up_depthwise
from lesionboard.networks.device import best_device, has_bfloat16, mixed_precision, to_device
from lesionboard.networks.recipe import Recipe
from lesionboard.portable.step import Step, chain, step

PLATEAU_FACTOR = 0.1


@dataclass
class Examples:
    """`load(rows, epoch)` gives those rows as the stages take them; unaugmented for epoch None."""

    load: Callable[[np.ndarray, int | None], np.ndarray]
    labels: np.ndarray  # of every row
    training: np.ndarray  # rows, which may repeat
    stopping: np.ndarray  # rows of the inner split, if the recipe needs one
    class_weights: np.ndarray


def train(
    stages: nn.Module, examples: Examples, recipe: Recipe, seed: int, tick: Callable[[float], None]
) -> tuple[Step, list[dict[str, float]]]:
    """Train `stages` in place. Returns the classifier over their output, and a record of each epoch."""
    torch.manual_seed(seed)
    device = best_device()
    with torch.no_grad():
        width = stages(
            to_device(examples.load(examples.training[:1], None), torch.device("cpu"))
        ).shape[1]
    classifier = nn.Linear(width, len(examples.class_weights))
    # A random classifier would send noise into the pretrained stages in the first steps.
    nn.init.zeros_(classifier.weight)
    nn.init.zeros_(classifier.bias)
    model: Any = nn.Sequential(stages, nn.Dropout(recipe.dropout), classifier)
    model.to(device, memory_format=torch.channels_last)
    if device.type == "cpu" and not has_bfloat16(device):
        speed_up_depthwise(model)
    weights = torch.tensor(examples.class_weights, dtype=torch.float32, device=device)
    criterion = nn.CrossEntropyLoss(weights, label_smoothing=recipe.label_smoothing)

    per_epoch = max(1, len(examples.training) // recipe.batch_size)
    steps = min(recipe.epochs * per_epoch, recipe.max_steps or recipe.epochs * per_epoch)
    optimizer = _optimizer(model, recipe)
    schedule = _schedule(optimizer, recipe, steps)
    random = np.random.default_rng(seed)
    history: list[dict[str, float]] = []
    best_loss, best_epoch, best_state = math.inf, 0, None
    for epoch in range(math.ceil(steps / per_epoch)):
        batches = np.array_split(random.permutation(examples.training), per_epoch)
        batches = batches[: steps - epoch * per_epoch]
        model.train()
        total = torch.zeros((), device=device)
        for inputs, labels in _batches(examples, batches, epoch, device):
            with mixed_precision(device):
                loss = criterion(model(inputs), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if recipe.schedule == "one_cycle":
                schedule.step()
            total += loss.detach()
            tick(1 / steps)
        if not total.isfinite():
            raise ParamsError(f"Training diverged in epoch {epoch + 1}: lower learning_rate")
        history.append(
            {"loss": total.item() / len(batches), "learning_rate": optimizer.param_groups[0]["lr"]}
        )
        if not len(examples.stopping):
            continue
        history[-1]["stopping_loss"] = held_loss = _stopping_loss(model, examples, recipe, device)
        if recipe.schedule == "plateau":
            schedule.step(held_loss)
        if recipe.early_stopping and held_loss < best_loss:
            best_loss, best_epoch, best_state = held_loss, epoch, copy.deepcopy(model.state_dict())
        if recipe.early_stopping and epoch - best_epoch >= recipe.early_stopping:
            break
    if best_state:
        model.load_state_dict(best_state)
    model.eval().cpu()
    weight, bias = classifier.weight.detach().numpy().T, classifier.bias.detach().numpy()
    return chain(step("linear", weight=weight, bias=bias), step("softmax")), history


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
    """Loads the next batch while this one trains."""
    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(examples.load, batches[0], epoch)
        for index, rows in enumerate(batches, 1):
            inputs = coming.result()
            if index < len(batches):
                coming = loader.submit(examples.load, batches[index], epoch)
            yield to_device(inputs, device), torch.from_numpy(examples.labels[rows]).to(device)


@torch.no_grad()
def _stopping_loss(
    model: nn.Module, examples: Examples, recipe: Recipe, device: torch.device
) -> float:
    model.eval()
    batches = np.array_split(
        examples.stopping, math.ceil(len(examples.stopping) / recipe.batch_size)
    )
    with mixed_precision(device):
        losses = [
            nn.functional.cross_entropy(model(inputs), labels, reduction="sum").item()
            for inputs, labels in _batches(examples, batches, None, device)
        ]
    return sum(losses) / len(examples.stopping)
