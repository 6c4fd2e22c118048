"""Counting a network's operations, so that planning needs no timing."""

from typing import Any

import torch
from torch import nn

from lesionboard.inference.architecture import Architecture, StageSize
from lesionboard.learners.networks.backbone import Backbone


def measure(architecture: Architecture) -> list[StageSize]:
    backbone = Backbone(architecture, pretrained=False)
    counts: list[tuple[float, float]] = []

    def count(layer: Any, _: Any, output: torch.Tensor) -> None:
        counts.append((output.numel() * layer.weight[0].numel(), output.numel()))

    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(count)
    sizes = []
    features = torch.zeros(1, 3, architecture.size, architecture.size)
    for stage in backbone.stages:
        counts.clear()
        with torch.no_grad():
            features = stage(features)
        sizes.append(
            StageSize(
                products=sum(products for products, _ in counts),
                activations=sum(outputs for _, outputs in counts),
                weights=sum(weight.numel() for weight in stage.parameters()),
            )
        )
    return sizes
