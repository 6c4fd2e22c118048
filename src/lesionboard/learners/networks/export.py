"""Between torch modules and the graphs and weights that a bundle stores."""

import copy
import io
import warnings
from collections.abc import Sequence
from itertools import pairwise

import safetensors.torch
import torch
from torch import nn

from lesionboard.blobs import Blobs
from lesionboard.inference.architecture import Architecture, Part
from lesionboard.inference.engine import weights_of
from lesionboard.learners.networks.backbone import Backbone


def export_parts(backbone: Backbone, stops: Sequence[int], blobs: Blobs) -> list[Part]:
    """Consecutive parts from the stem, one up to each of `stops`."""
    inputs = torch.zeros(2, 3, backbone.size, backbone.size)
    parts = []
    for start, stop in pairwise(sorted({0, *stops})):
        module = backbone.part(start, stop)
        graph = blobs.put(_graph(module, inputs), ".onnx")
        parts.append(Part(start=start, stop=stop, graph=graph, weights=_by_stage(module, blobs)))
        with torch.no_grad():
            inputs = module(inputs)
    return parts


def export_module(module: nn.Module, inputs: torch.Tensor, blobs: Blobs) -> Part:
    """A module that is no stage of a backbone."""
    graph = blobs.put(_graph(module, inputs), ".onnx")
    return Part(start=0, stop=0, graph=graph, weights=(_save(module, blobs),))


def _graph(module: nn.Module, inputs: torch.Tensor) -> bytes:
    # The exporter merges identical tensors. A new network has many, and they must stay separate
    # because training makes them differ.
    module = copy.deepcopy(module).eval()
    for index, tensor in enumerate(module.state_dict().values()):
        tensor.fill_(1 + index / 4096)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second or two, where the default takes six to nine.
        torch.onnx.export(
            module,
            (inputs,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            input_names=["inputs"],
            dynamic_axes={"inputs": {0: "batch"}},
            opset_version=17,
        )
    return file.getvalue()


def _save(module: nn.Module, blobs: Blobs) -> str:
    """Kernels and matrices are kept in 16 bits. Biases and variances are few, and need the range."""
    trained = dict(module.named_parameters())
    state = {
        name: (tensor.half() if tensor.dim() > 1 and name in trained else tensor).cpu().contiguous()
        for name, tensor in module.state_dict().items()
    }
    return blobs.put(safetensors.torch.save(state))


def _by_stage(part: nn.Module, blobs: Blobs) -> tuple[str, ...]:
    return tuple(_save(nn.ModuleDict({n: stage}), blobs) for n, stage in part.named_children())


def with_weights(parts: Sequence[Part], backbone: Backbone, blobs: Blobs) -> list[Part]:
    """The same graphs, with the weights that `backbone` has now."""
    return [
        part.model_copy(update={"weights": _by_stage(backbone.part(part.start, part.stop), blobs)})
        for part in parts
    ]


def rebuild(architecture: Architecture, parts: Sequence[Part], blobs: Blobs) -> Backbone:
    """The network in torch, with the weights of `parts`."""
    backbone = Backbone(architecture, pretrained=False)
    for part in parts:
        load_weights(backbone.part(part.start, part.stop), part, blobs)
    return backbone


def load_weights(module: nn.Module, part: Part, blobs: Blobs) -> None:
    module.load_state_dict({k: torch.from_numpy(v) for k, v in weights_of(part, blobs).items()})
