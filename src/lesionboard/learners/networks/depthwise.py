"""Faster gradients for depthwise convolutions on the CPU.

oneDNN has a fast kernel only up to 3 x 3. On the small maps of a network's last stages, its
general one takes up to nine times as long as writing the gradient as a forward convolution.
It is slower still in bfloat16, so these layers stay in float32. So do strided ones, whose gradient
takes up to twenty times as long in bfloat16.
"""

from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional


class _Depthwise(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, padding: Any) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        return functional.conv2d(x, weight, padding=padding, groups=len(weight))

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, weight = ctx.saved_tensors
        batch, channels, height, width = x.shape
        of_input = functional.conv2d(
            upstream, weight.flip(2, 3), padding=ctx.padding, groups=channels
        )
        # Each image's channel is a group of its own, with its upstream gradient as the kernel.
        planes = x.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        kernels = upstream.reshape(batch * channels, 1, height, width)
        each = functional.conv2d(planes, kernels, padding=ctx.padding, groups=batch * channels)
        return of_input, each.reshape(batch, *weight.shape).sum(0), None


def _forward(layer: Any, x: torch.Tensor) -> torch.Tensor:
    output = _Depthwise.apply(x, layer.weight, layer.padding)
    return output if layer.bias is None else output + layer.bias.view(-1, 1, 1)


def _in_float32(layer: Any, x: torch.Tensor) -> torch.Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, x.float())


def speed_up_depthwise(module: nn.Module) -> None:
    for layer in module.modules():
        if not (
            isinstance(layer, nn.Conv2d)
            and layer.groups == layer.in_channels == layer.out_channels > 1
        ):
            continue
        if layer.stride != (1, 1):
            layer.forward = partial(_in_float32, layer)  # type: ignore[method-assign]
        elif (
            type(layer) is nn.Conv2d
            and layer.dilation == (1, 1)
            and layer.padding_mode == "zeros"
            and layer.kernel_size in ((5, 5), (7, 7))
            and layer.padding == (layer.kernel_size[0] // 2,) * 2
        ):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]
