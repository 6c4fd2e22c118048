"""Any network, cut into consecutive stages so that a run of them can be frozen, tuned or exported."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from lesionboard.errors import ParamsError
from lesionboard.inference.architecture import Architecture, first_tuned
from lesionboard.learners.networks.catalogue import AtrousPyramid, create_network


class Stem(nn.Module):
    """From 0-255 pixels to the input of the first block that can be called on its own."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            values = 255 * torch.tensor(network.pretrained_cfg[key]).view(1, -1, 1, 1)
            self.register_buffer(buffer, values)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network.forward_features((pixels - self.mean) / self.deviation)


class Pooling(nn.Module):
    """From the last feature map to the embedding."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.prefix_tokens = getattr(network, "num_prefix_tokens", 0)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        embedding = self.network.forward_head(features, pre_logits=True)
        if features.dim() == 3 and self.prefix_tokens:
            # The class token alone drops much of the texture that tells lesions apart.
            return torch.cat([embedding, features[:, self.prefix_tokens :].mean(1)], dim=1)
        return embedding


class Backbone(nn.Module):
    """`stages[0]` is the stem and `stages[-1]` the pooling.

    Between them, a stage is a run of blocks at one resolution, or one transformer block.
    """

    def __init__(
        self, architecture: Architecture, *, pretrained: bool, weights_dir: str | None = None
    ) -> None:
        super().__init__()
        self.size = size = architecture.size
        try:
            network = create_network(architecture.name, size, pretrained, weights_dir).eval()
            sample = torch.zeros(1, 3, size, size)
            stages = _detach_stages(network, sample)
        except (RuntimeError, AssertionError) as error:
            raise ParamsError(
                f"Backbone {architecture.name!r} cannot take {size} pixels: choose another view size"
            ) from error
        stem, pooling = Stem(network), Pooling(network)
        _share_out(stem, pooling, sample, stages)
        if architecture.pyramid:
            with torch.no_grad():
                channels = nn.Sequential(stem, *stages)(sample).shape[1]
            stages[-1].append(AtrousPyramid(channels, architecture.pyramid))
        self.stages = nn.ModuleList([stem, *stages, pooling])
        self.prefix_tokens: int = pooling.prefix_tokens
        # The stage whose input Grad-CAM reads. After a transformer's last block, the image's
        # tokens no longer reach the class token.
        self.explained = len(self.stages) - (2 if self.prefix_tokens and stages else 1)
        self.channels_last_maps = getattr(network, "output_fmt", "NCHW") == "NHWC"
        self.eval()

    def stops(self, tuned_stages: int | None) -> list[int]:
        """The stage indices at which fine-tuning starts, explanations read, and the network ends."""
        return [first_tuned(len(self.stages), tuned_stages), self.explained, len(self.stages)]

    def part(self, start: int, stop: int | None) -> nn.Sequential:
        """Stages `start:stop` as a module whose weights keep their names in the whole backbone."""
        part = nn.Sequential()
        for index in range(len(self.stages))[start:stop]:
            part.add_module(str(index), self.stages[index])
        return part


def _blocks(parent: nn.Module) -> Iterator[tuple[nn.Module, str, nn.Module]]:
    for name, child in parent.named_children():
        if type(child).forward is nn.Sequential.forward:
            yield from _blocks(child)
        else:
            yield parent, name, child


def _detach_stages(network: Any, sample: torch.Tensor) -> list[nn.Sequential]:
    """Remove from `network` the trailing blocks that form a plain sequence, to use as stages."""
    homes = {id(block): (parent, name) for parent, name, block in _blocks(network)}
    calls: list[tuple[nn.Module, Any, Any]] = []
    hooks = [
        block.register_forward_hook(
            lambda module, given, output: calls.append((module, given, output))
        )
        for _, _, block in _blocks(network)
    ]
    with torch.no_grad():
        wanted = network.forward_features(sample)
    for hook in hooks:
        hook.remove()

    stages: list[nn.Sequential] = []
    called = [block for block, _, _ in calls]
    stage_ends = True
    for block, given, output in reversed(calls):
        if output is not wanted or len(given) != 1 or called.count(block) > 1:
            break
        if stage_ends:
            stages.insert(0, nn.Sequential())
        stages[0].insert(0, block)
        setattr(*homes[id(block)], nn.Identity())
        wanted = given[0]
        stage_ends = _opens_stage(stages[0], wanted, output)
    return stages


def _opens_stage(stage: nn.Sequential, given: torch.Tensor, output: torch.Tensor) -> bool:
    if not any(weight.dim() > 1 for weight in stage.parameters()):
        return False
    return given.dim() == 3 or given.shape[2] != output.shape[2]


def _share_out(
    stem: Stem, pooling: Pooling, sample: torch.Tensor, stages: list[nn.Sequential]
) -> None:
    """Give each remaining weight to the stem or the pooling, whichever uses it."""
    network = stem.network
    used: set[int] = set()
    hooks = [
        module.register_forward_hook(lambda called, *_: used.add(id(called)))
        for module in network.modules()
    ]
    with torch.no_grad():
        features = nn.Sequential(stem, *stages)(sample)
        used.clear()
        pooling(features)
    for hook in hooks:
        hook.remove()
    # A second network object that shares the first one's modules and weights.
    shared = [*network.children(), *network.parameters(recurse=False)]
    twin = copy.deepcopy(network, {id(each): each for each in shared})
    for name, _ in list(twin.named_parameters(recurse=False)):
        delattr(twin, name)
    for name, child in list(network.named_children()):
        if any(id(module) in used for module in child.modules()):
            setattr(network, name, nn.Identity())
        else:
            delattr(twin, name)
    pooling.network = twin
