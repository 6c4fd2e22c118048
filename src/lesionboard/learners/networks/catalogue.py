"""Network architectures by name, and their pretrained weights."""

from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import constants as hub
from safetensors.torch import load_file
from timm.models import VGG, VisionTransformer
from torch import nn

from lesionboard.errors import ModelError, ParamsError, suggestion
from lesionboard.learners.networks.weights import weights_file

LONGEST_TIMEOUT = 24 * 3600  # seconds

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}

# (kernel, dilation) of each branch of the texture-fusion paper's two pyramid heads.
PYRAMIDS = {"aspp1": ((1, 1), (3, 2), (3, 3)), "aspp2": ((1, 1), (3, 3), (5, 2))}
PYRAMID_WIDTH = 256


def _to_grid(features: torch.Tensor, side: int) -> torch.Tensor:
    """For dense layers. Adaptive pooling to a grid that does not divide its input cannot be exported."""
    return nn.functional.interpolate(features, size=(side, side), mode="bilinear")


class AlexNet(nn.Module):
    """torchvision's AlexNet behind the part of timm's interface that `Backbone` uses."""

    pretrained_cfg = IMAGENET

    def __init__(self, weights: str | None) -> None:
        super().__init__()
        network = torchvision.models.alexnet(weights=weights)
        self.features = network.features
        self.classifier = network.classifier[:-1]

    def forward_features(self, images: torch.Tensor) -> torch.Tensor:
        return self.features(images)

    def forward_head(self, features: torch.Tensor, pre_logits: bool) -> torch.Tensor:
        return self.classifier(_to_grid(features, 6).flatten(1))


class AtrousPyramid(nn.Module):
    """Parallel dilated convolutions, concatenated in depth."""

    def __init__(self, channels: int, variant: str) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, PYRAMID_WIDTH, k, padding=d * (k // 2), dilation=d, bias=False),
                nn.BatchNorm2d(PYRAMID_WIDTH),
                nn.ReLU(),
            )
            for k, d in PYRAMIDS[variant]
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(features) for branch in self.branches], dim=1)


def check_name(name: str, pretrained: bool, local: Path | None) -> None:
    """A tag that timm lacks must name the user's own weights: a file, or a repository on the hub."""
    architecture, _, tag = name.partition(".")
    if name == "alexnet":
        return
    tagged = timm.list_pretrained()
    known = name in tagged or "/" in tag or (local and local.is_file())
    if not timm.is_model(architecture) or (pretrained and tag and not known):
        raise ParamsError(f"Unknown backbone {name!r}: {suggestion(name, [*tagged, 'alexnet'])}")
    if pretrained and not tag:
        tags = [other for other in tagged if other.startswith(f"{name}.")]
        raise ParamsError(
            f"Backbone {name!r} names no weights, and their licences differ: "
            f"use {', '.join(tags[:4]) or 'another network'}, or set pretrained: false"
        )


def _cap_hub_timeouts() -> None:
    """Some sites set years to mean never, which overflows the client's wait for a connection."""
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    hub.HF_HUB_DOWNLOAD_TIMEOUT = min(hub.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_TIMEOUT)


def create_network(name: str, size: int, pretrained: bool, weights_dir: str | None) -> Any:
    """A network without its classifier. Weights that cannot be had are an error, never random."""
    local = weights_file(weights_dir, name) if pretrained and weights_dir else None
    check_name(name, pretrained, local)
    if local and not local.is_file():
        raise ModelError(f"No weights for {name!r}: put {local.name} into {local.parent}")
    _cap_hub_timeouts()
    try:
        if name == "alexnet":
            network = AlexNet("IMAGENET1K_V1" if pretrained and not local else None)
            if local:
                state = load_file(local)
                network.load_state_dict({key: state[key] for key in network.state_dict()})
            return network
        return _create_timm(name, size, pretrained, local)
    except Exception as error:  # the hub's client and safetensors have exceptions of their own
        if not pretrained or isinstance(error, AssertionError):  # timm asserts on sizes
            raise
        remedy = (
            f"copy {local.name} again, and check that it is for this architecture"
            if local
            else f"check the connection, or put {weights_file('', name)} into your weights_dir"
        )
        raise ModelError(
            f"Cannot load the weights of {name!r} ({type(error).__name__}): {remedy}"
        ) from error


def _create_timm(name: str, size: int, pretrained: bool, local: Path | None) -> Any:
    options: dict[str, Any] = {"num_classes": 0}
    architecture, _, tag = name.partition(".")
    if tag and name not in timm.list_pretrained():
        name = architecture
        if "/" in tag:
            options["pretrained_cfg_overlay"] = {"hf_hub_id": tag, "url": None}
    configuration = timm.get_pretrained_cfg(name)
    if configuration and configuration.fixed_input_size:
        options["img_size"] = size
    if local:
        options["pretrained_cfg_overlay"] = {"file": str(local)}
    network = timm.create_model(name, pretrained=pretrained, **options)
    if isinstance(network, VisionTransformer):
        network.set_input_size(img_size=(size, size))
    if isinstance(network, VGG) and size < 224:
        network.pre_logits.register_forward_pre_hook(lambda _, given: _to_grid(given[0], 7))
    return network
