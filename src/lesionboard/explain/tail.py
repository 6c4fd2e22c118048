"""The stages after a network's last feature map: all that torch runs for an explanation."""

import copy
from functools import lru_cache

import numpy as np
import torch

from lesionboard.blobs import Blobs
from lesionboard.inference.architecture import Architecture, Part
from lesionboard.learners.networks.backbone import Backbone
from lesionboard.learners.networks.export import load_weights


class Tail:
    def __init__(self, architecture: Architecture) -> None:
        backbone = Backbone(architecture, pretrained=False)
        self.prefix, self.channels_last = backbone.prefix_tokens, backbone.channels_last_maps
        self.module = backbone.part(backbone.explained, None).eval().requires_grad_(False)

    def as_grid(self, features: np.ndarray) -> np.ndarray:
        """A view of (inputs, rows, columns, channels)."""
        if features.ndim == 3:
            side = round((features.shape[1] - self.prefix) ** 0.5)
            return features[:, self.prefix :].reshape(len(features), side, side, -1)
        return features if self.channels_last else features.transpose(0, 2, 3, 1)

    def grad_cam(self, features: np.ndarray, upstream: np.ndarray) -> np.ndarray:
        tensor = torch.tensor(features, dtype=torch.float32, requires_grad=True)
        (self.module(tensor) * torch.from_numpy(upstream).float()).sum().backward()
        assert tensor.grad is not None
        weights = self.as_grid(tensor.grad.numpy()).mean(axis=(1, 2))
        return np.einsum("nhwc,nc->nhw", self.as_grid(features), weights)


_template = lru_cache(maxsize=8)(Tail)


@lru_cache(maxsize=64)
def tail_of(architecture: Architecture, part: Part, blobs: Blobs) -> Tail:
    tail = copy.deepcopy(_template(architecture))
    load_weights(tail.module, part, blobs)
    return tail
