"""The gradient of a step's score for one class, where it has one."""

import numpy as np

from lesionboard.inference.steps.step import Step

DIFFERENTIABLE = ("chain", "join", "columns", "scale", "linear", "relu", "softmax")


def has_gradient(step: Step) -> bool:
    return step.operation in DIFFERENTIABLE and all(map(has_gradient, step.children))


def class_gradient(step: Step, x: np.ndarray, target: int) -> np.ndarray:
    """The gradient of `target`'s log-odds with respect to `x`, up to a positive factor per row."""
    upstream = np.zeros_like(step(x))
    upstream[:, target] = 1
    return _backward(step, x, upstream)


def _backward(step: Step, x: np.ndarray, upstream: np.ndarray) -> np.ndarray:
    match step.operation:
        case "chain":
            inputs = [x]
            for child in step.children[:-1]:
                inputs.append(child(inputs[-1]))
            for child, given in reversed(list(zip(step.children, inputs, strict=False))):
                upstream = _backward(child, given, upstream)
            return upstream
        case "join":
            ends = np.cumsum([child(x).shape[1] for child in step.children])[:-1]
            pairs = zip(step.children, np.split(upstream, ends, axis=1), strict=True)
            return np.sum([_backward(child, x, share) for child, share in pairs], axis=0)
        case "columns":
            gradient = np.zeros(x.shape)
            gradient[:, step.arrays["index"]] = upstream
            return gradient
        case "scale":
            return upstream / step.arrays["spread"]
        case "linear":
            return upstream @ step.arrays["weight"].T
        case "relu":
            return upstream * (x > 0)
        case _:  # softmax: the class's logit against its rivals', which never saturates
            rivals = step(np.where(upstream > 0, -np.inf, x))
            return (upstream > 0) - rivals
