"""What each operation of a `Step` computes. Stored bundles rely on these staying as they are."""

import numpy as np

Array = np.ndarray
FLOOR = 1e-6
TIE_BREAK = 1e-6


def columns(x: Array, index: Array) -> Array:
    return x[:, index]


def scale(x: Array, centre: Array, spread: Array) -> Array:
    return (x - centre) / spread


def zero_missing(x: Array) -> Array:
    return np.nan_to_num(x)


def linear(x: Array, weight: Array, bias: Array) -> Array:
    return x @ weight + bias


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def log(x: Array) -> Array:
    return np.log(np.maximum(x, FLOOR))


def softmax(x: Array) -> Array:
    raised = np.exp(x - x.max(axis=-1, keepdims=True), dtype=np.float64)
    return raised / raised.sum(axis=-1, keepdims=True)


def squared_distances(x: Array, others: Array) -> Array:
    x, others = x.astype(np.float64), others.astype(np.float64)
    return np.maximum((x**2).sum(1)[:, None] - 2 * x @ others.T + (others**2).sum(1), 0)


def gaussian_kernel(x: Array, support: Array, gamma: Array) -> Array:
    return np.exp(-gamma * squared_distances(x, support))


def polynomial_kernel(
    x: Array, support: Array, gamma: Array, offset: Array, degree: Array
) -> Array:
    return (gamma * (x.astype(np.float64) @ support.T) + offset) ** int(degree)


def neighbours(x: Array, points: Array, targets: Array, count: Array) -> Array:
    nearest = np.argpartition(squared_distances(x, points), int(count) - 1, axis=1)
    return targets[nearest[:, : int(count)]].mean(axis=1)


def trees(
    x: Array, roots: Array, feature: Array, threshold: Array, children: Array, value: Array
) -> Array:
    """The sum of each tree's leaf. A leaf is its own child."""
    rows = np.arange(len(x))[:, None]
    node = np.tile(roots, (len(x), 1))
    while True:
        after = children[node, (x[rows, feature[node]] > threshold[node]).astype(int)]
        if np.array_equal(after, node):
            return value[node].sum(axis=1)
        node = after


def soft_vote(x: Array, weights: Array) -> Array:
    return weights @ x.reshape(len(x), len(weights), -1)


def hard_vote(x: Array, weights: Array) -> Array:
    """Shares of the vote. A tie goes to the class with the higher mean probability."""
    probabilities = x.reshape(len(x), len(weights), -1)
    votes = np.eye(probabilities.shape[2])[probabilities.argmax(axis=2)]
    return (1 - TIE_BREAK) * (weights @ votes) + TIE_BREAK * probabilities.mean(axis=1)
