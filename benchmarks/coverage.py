"""How often the 95% intervals hold the true value, on simulated scores.

python benchmarks/coverage.py [REPEATS] [SEED]
"""

import sys
from itertools import product

import numpy as np
from scipy.special import expit, ndtr, ndtri

from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.summary import score

POSITIVES = (1, 2, 3, 5, 10, 20, 50)  # patients, beside 100 negative ones
AUCS = (0.6, 0.8, 0.9, 0.98)
# The images of a patient, from and to; their correlation; and the positives' spread of scores.
DESIGNS = ((1, 1, 0, 1), (1, 1, 0, 1.5), (5, 5, 0.3, 1), (1, 20, 0.6, 1), (20, 20, 0.9, 1))
NAMES = ("auc", "balanced_accuracy", "sensitivity", "specificity")


def coverage(positives, auc, design, repeats, random):
    fewest, most, correlation, spread = design
    gap = ndtri(auc) * np.hypot(1, spread)
    rates = {"sensitivity": ndtr(gap / 2 / spread), "specificity": ndtr(gap / 2)}
    truth = rates | {"auc": auc, "balanced_accuracy": np.mean(list(rates.values()))}
    people, covered = 100 + positives, []
    for _ in range(repeats):
        patients = np.repeat(np.arange(people), random.integers(fewest, most + 1, people))
        labels = (patients < positives).astype(int)
        noise = np.sqrt(correlation) * random.normal(size=people)[patients]
        noise += np.sqrt(1 - correlation) * random.normal(size=len(labels))
        share = expit(np.where(labels, gap + spread * noise, noise) - gap / 2)
        cohort = Cohort("ab", labels, patients, "b")
        found = score(cohort, np.column_stack([1 - share, share]), resamples=100).metrics
        covered.append([found[name].low <= truth[name] <= found[name].high for name in NAMES])
    return np.mean(covered, axis=0)


if __name__ == "__main__":
    repeats, seed = map(int, [*sys.argv[1:], *("1000", "0")[len(sys.argv) - 1 :]])
    random = np.random.default_rng(seed)
    print("images, correlation, spread: lowest / mean coverage of", ", ".join(NAMES))
    for design in DESIGNS:
        cells = list(product(POSITIVES, AUCS))
        found = np.array([coverage(*cell, design, repeats, random) for cell in cells])
        shown = (f"{c.min():.3f} at {cells[c.argmin()]} / {c.mean():.3f}" for c in found.T)
        print(design, *shown, sep="   ", flush=True)
