"""The MRI paper's adaptive Dempster-Shafer fusion."""

import numpy as np

from lesionboard.ensemble.combiners.base import Combiner, accuracies
from lesionboard.inference.steps.evidence import fuse_evidence
from lesionboard.inference.steps.step import Step, step

QUANTILES = (0.99, 0.95, 0.9, 0.8, 0.6)


class DempsterShafer(Combiner):
    """Above `conflict_threshold`, the most credible member decides. If None, it is fitted."""

    def __init__(self, conflict_threshold: float | None = None) -> None:
        self.conflict_threshold = conflict_threshold

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        accuracy = accuracies(probabilities, labels)
        threshold = self.conflict_threshold
        if threshold is None:
            conflict = fuse_evidence(probabilities, accuracy, 1.0).conflict
            # From the highest, so that a tie keeps Dempster's rule.
            thresholds = [1.0, *np.quantile(conflict, QUANTILES)]
            fused = [fuse_evidence(probabilities, accuracy, t).probabilities for t in thresholds]
            threshold = thresholds[int(accuracies(np.stack(fused, axis=1), labels).argmax())]
        return step("evidence", accuracies=accuracy, threshold=threshold)

    def diagnostics(self, x: np.ndarray) -> dict[str, np.ndarray]:
        evidence = fuse_evidence(x, **self.step_.arrays)
        return {
            "conflict": evidence.conflict,
            "uncommitted": evidence.uncommitted,
            "fallback_rate": evidence.fell_back,
        }
