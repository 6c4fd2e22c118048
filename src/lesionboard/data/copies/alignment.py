"""Aligns a thumbnail with other pictures' detail hashes, and scores the match."""

import numpy as np

from lesionboard.data.copies.hashes import DETAIL, likeness
from lesionboard.data.copies.signatures import THUMBNAIL

# A pose is abandoned if its similarity is below this before each refinement step.
WORTH_A_STEP = (0.05, 0.25, 0.45, 0.6, 0.7)
# Damping, so that a pose does not drift in directions that the picture leaves unconstrained.
DAMPING = 100 * np.eye(6, dtype=np.float32)
# The hash holds only signs, which understate the error, so each step is scaled up.
OVERSHOOT = 2


class Detail:
    """One picture's detail, ready to be sampled under any pose."""

    def __init__(self, thumbnail: np.ndarray) -> None:
        self.filtered = DETAIL.filtered(thumbnail)
        down, across = np.gradient(self.filtered, 1 / THUMBNAIL)
        self.slopes = across, down

    def fit(self, signs: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of signs: the best likeness near its pose, and the share of the disc that
        has texture there."""
        best, texture = np.zeros((2, len(poses)))
        rows = np.arange(len(poses))
        for worthwhile in (*WORTH_A_STEP, np.inf):
            discs = DETAIL.sample(self.filtered, poses)
            coefficients = discs @ DETAIL.cosines
            alike = likeness(coefficients, signs[rows])
            better = alike > best[rows]
            best[rows[better]] = alike[better]
            texture[rows[better]] = (discs[better] ** 2).sum(axis=1) / (DETAIL.window**2).sum()
            going = alike >= worthwhile
            if not going.any():
                break
            rows, poses = rows[going], poses[going]
            poses = poses + self._step(coefficients[going], signs[rows], poses)
        return best, texture

    def _step(self, coefficients: np.ndarray, signs: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """One Gauss-Newton step, towards coefficients of the same size with the target signs."""
        misfit = (signs * np.abs(coefficients) - coefficients) @ DETAIL.cosines.T
        misfit /= (DETAIL.samples / 2) ** 2  # a cosine's squared length
        jacobian = np.concatenate(
            [DETAIL.sample(slope, poses)[:, None] * DETAIL.points for slope in self.slopes], axis=1
        )
        normal = jacobian @ jacobian.swapaxes(1, 2) + DAMPING
        return OVERSHOOT * np.linalg.solve(normal, jacobian @ misfit[..., None]).reshape(-1, 2, 3)
