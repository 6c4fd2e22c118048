"""Running networks through compiled graphs, without torch."""

import threading
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy

from lesionboard.blobs import Blobs
from lesionboard.inference.architecture import Architecture, Part
from lesionboard.inference.steps.step import Step
from lesionboard.runtime import cores

Precision = Literal["float32", "bfloat16"]
MANY_CASES = 100
PRECISION_CASES = 48  # on which a bundle's bfloat16 is checked against float32


def native_precision() -> Precision:
    import openvino

    capabilities = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bfloat16" if "BF16" in capabilities else "float32"


def weights_of(part: Part, blobs: Blobs) -> dict[str, np.ndarray]:
    files = (safetensors.numpy.load(blobs.get(name)) for name in part.weights)
    return {name: values for file in files for name, values in file.items()}


class Engine:
    """Loads each step and compiles each part once. Safe to call from several threads."""

    def __init__(
        self, blobs: Blobs, precision: Precision = "float32", threads: int = 0, streams: int = 1
    ) -> None:
        self.blobs, self.precision, self.threads, self.streams = blobs, precision, threads, streams
        self._compiled: dict[Part, Any] = {}
        self._steps: dict[str, Step] = {}
        self._locks: dict[Part, threading.Lock] = {}
        self._local = threading.local()

    def for_many(self, cases: int) -> Self:
        """An engine that runs one case per core, if the batch is large enough to justify recompiling."""
        if cases < MANY_CASES:
            return self
        return type(self)(self.blobs, self.precision, cores(), cores())

    def step(self, name: str) -> Step:
        if name not in self._steps:
            self._steps[name] = Step.from_bytes(self.blobs.get(name))
        return self._steps[name]

    def run(self, architecture: Architecture, part: Part, inputs: np.ndarray) -> np.ndarray:
        """Run stages of a backbone."""
        return self.run_graph(part, inputs)

    def run_graph(self, part: Part, inputs: np.ndarray) -> np.ndarray:
        requests = vars(self._local)
        key = "".join((part.graph, *part.weights))
        if key not in requests:
            with self._locks.setdefault(part, threading.Lock()):
                if part not in self._compiled:
                    self._compiled[part] = self._compile(part)
            requests[key] = self._compiled[part].create_infer_request()
        return requests[key].infer([np.ascontiguousarray(inputs, np.float32)])[0]

    def _compile(self, part: Part) -> Any:
        import openvino

        core = openvino.Core()
        model = core.read_model(self.blobs.get(part.graph))
        weights = weights_of(part, self.blobs)
        # A graph takes its weights as inputs, so that one export serves every fold.
        for parameter in model.get_parameters()[1:]:
            wanted = parameter.element_type.to_dtype()
            constant = openvino.op.Constant(weights.pop(parameter.friendly_name).astype(wanted))
            parameter.output(0).replace(constant.output(0))
            model.remove_parameter(parameter)
        reduced = self.precision == "bfloat16" == native_precision()
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if reduced else "f32",
            "INFERENCE_NUM_THREADS": self.threads or cores(),
            "NUM_STREAMS": self.streams,
            "ENABLE_CPU_PINNING": False,  # workers would all pin to the first core
        }
        return core.compile_model(model, "CPU", options)
