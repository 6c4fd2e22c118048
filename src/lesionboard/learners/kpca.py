"""Kernel PCA in bounded memory."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.utils.validation import validate_data

from lesionboard.inference.steps.step import Step, chain, step


class LandmarkKernelPCA(TransformerMixin, BaseEstimator):
    """Fitted on at most `landmarks` distinct rows, since the kernel matrix grows with their square.

    `kernel` is "linear", "cubic" or "gaussian". Standardise the features first.
    """

    def __init__(
        self,
        components: int = 300,
        kernel: str = "gaussian",
        landmarks: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.components = components
        self.kernel = kernel
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, x: np.ndarray, y: object = None, groups: object = None) -> Self:
        x = validate_data(self, x, dtype=[np.float32, np.float64])
        # Balancing repeats rows, and each copy would be stored and compared with every new case.
        distinct = list({hash(row.tobytes()): number for number, row in enumerate(x)}.values())
        drawn = np.random.default_rng(self.random_state).permutation(distinct)
        support = x[np.sort(drawn[: self.landmarks])]
        gamma = 1 / x.shape[1]
        if self.kernel == "gaussian":
            kernel = step("gaussian_kernel", support=support, gamma=gamma / 2)
        else:
            offset, degree = {"linear": (0, 1), "cubic": (1, 3)}[self.kernel]
            kernel = step(
                "polynomial_kernel", support=support, gamma=gamma, offset=offset, degree=degree
            )
        gram = kernel(support)
        fitted = KernelPCA(self.components, kernel="precomputed", eigen_solver="dense").fit(gram)
        real = fitted.eigenvalues_ > 1e-8 * fitted.eigenvalues_[0]
        real[0] = True
        axes = fitted.eigenvectors_[:, real] / np.sqrt(fitted.eigenvalues_[real] + 1e-30)
        # Centring the kernel is linear, so it folds into the projection.
        axes -= axes.mean(axis=0)
        self.step_ = chain(kernel, step("linear", weight=axes, bias=-gram.mean(axis=0) @ axes))
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return self.step_(validate_data(self, x, reset=False))

    def to_step(self) -> Step:
        return self.step_
