"""A fitted model as a tree of named operations on arrays."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import safetensors.numpy

from lesionboard.errors import ModelError
from lesionboard.inference.steps import operations
from lesionboard.inference.steps.evidence import fuse_evidence

OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "columns": operations.columns,
    "evidence": lambda x, **arrays: fuse_evidence(x, **arrays).probabilities,
    "gaussian_kernel": operations.gaussian_kernel,
    "hard_vote": operations.hard_vote,
    "linear": operations.linear,
    "log": operations.log,
    "neighbours": operations.neighbours,
    "polynomial_kernel": operations.polynomial_kernel,
    "relu": operations.relu,
    "scale": operations.scale,
    "soft_vote": operations.soft_vote,
    "softmax": operations.softmax,
    "trees": operations.trees,
    "zero_missing": operations.zero_missing,
}
ROWS_AT_ONCE = 2048  # kernels and trees need memory for each row


@dataclass
class Step:
    """A fitted model as a tree of operations. Call it on an array of (rows, inputs).

    Build one with `step`, `chain` or `join`.

    Parameters
    ----------
    operation : str
        A key of `OPERATIONS`, "chain" or "join".
    arrays : dict of ndarray, optional
        The operation's fitted arguments.
    children : list of Step, optional
        The steps that a chain or a join runs.

    Examples
    --------
    >>> Step("relu")(np.array([[-1.0, 2.0]])).tolist()
    [[0.0, 2.0]]
    """

    operation: str
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    children: list[Step] = field(default_factory=list)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(rows, inputs) to (rows, outputs)."""
        if len(x) > ROWS_AT_ONCE:
            starts = range(0, len(x), ROWS_AT_ONCE)
            return np.concatenate([self(x[start : start + ROWS_AT_ONCE]) for start in starts])
        if self.operation == "join":
            return np.hstack([child(x) for child in self.children])
        if self.operation == "chain":
            for child in self.children:
                x = child(x)
            return x
        return OPERATIONS[self.operation](x, **self.arrays)

    def to_bytes(self) -> bytes:
        tensors: dict[str, np.ndarray] = {}

        def outline(step: Step) -> list[Any]:
            names = {name: str(len(tensors) + i) for i, name in enumerate(step.arrays)}
            tensors.update({names[n]: np.asarray(a, order="C") for n, a in step.arrays.items()})
            return [step.operation, names, [outline(child) for child in step.children]]

        tensors["outline"] = np.frombuffer(json.dumps(outline(self)).encode(), np.uint8)
        return safetensors.numpy.save(tensors)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        tensors = safetensors.numpy.load(content)

        def build(operation: str, names: dict[str, str], children: list[Any]) -> Any:
            if operation not in (*OPERATIONS, "chain", "join"):
                raise ModelError(f"The model uses the operation {operation!r}: upgrade Lesionboard")
            arrays = {name: tensors[key] for name, key in names.items()}
            return cls(operation, arrays, [build(*child) for child in children])

        return build(*json.loads(tensors["outline"].tobytes()))


def step(operation: str, **arrays: Any) -> Step:
    """Make a step that applies one operation.

    Parameters
    ----------
    operation : str
        A key of `OPERATIONS`, such as "linear", "log" or "softmax".
    **arrays : array-like
        The operation's arguments, as named in inference/steps/operations.py.

    Returns
    -------
    Step
        The operation with its arguments bound.

    Examples
    --------
    >>> step("linear", weight=[[1.0], [2.0]], bias=0.5)(np.ones((1, 2))).tolist()
    [[3.5]]
    """
    return Step(operation, {name: np.asarray(value) for name, value in arrays.items()})


def chain(*steps: Step) -> Step:
    """Run steps in sequence, each on the output of the one before.

    Parameters
    ----------
    *steps : Step
        The steps to run.

    Returns
    -------
    Step
        The sequence. With no steps, it returns its input.

    Examples
    --------
    >>> chain(step("relu"), step("softmax"))(np.array([[-1.0, 0.0]])).tolist()
    [[0.5, 0.5]]
    """
    return Step("chain", children=list(steps))


def join(*steps: Step) -> Step:
    """Run steps on the same input, and concatenate their outputs' columns.

    Parameters
    ----------
    *steps : Step
        The steps to run.

    Returns
    -------
    Step
        The steps side by side.

    Examples
    --------
    >>> join(chain(), step("relu"))(np.array([[-1.0]])).tolist()
    [[-1.0, 0.0]]
    """
    return Step("join", children=list(steps))
