import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionboard.inference.steps.evidence import fuse_evidence


def test_a_case_worked_on_paper():
    # Masses (0.72, 0.08, 0.2) and (0.2, 0.3, 0.5). Conflict is 0.72 * 0.3 + 0.08 * 0.2 = 0.232.
    found = fuse_evidence(np.array([[0.9, 0.1, 0.4, 0.6]]), np.array([0.8, 0.5]), 0.85)
    assert found.conflict[0] == pytest.approx(0.232)
    assert found.uncommitted[0] == pytest.approx(0.1 / 0.768)
    assert found.probabilities[0, 0] == pytest.approx((0.144 + 0.36 + 0.04 + 0.05) / 0.768)
    assert not found.fell_back[0]


def test_total_conflict_follows_the_best_supported_member():
    found = fuse_evidence(np.array([[1.0, 0, 0, 1, 0, 1]]), np.ones(3), 1.0)
    assert (found.probabilities.tolist(), found.conflict[0], found.fell_back[0]) == (
        [[0, 1]],
        1,
        True,
    )


@given(st.integers(2, 5), st.integers(3, 5), st.integers(0, 1000))
def test_against_brute_force_over_the_power_set(classes, members, seed):
    random = np.random.default_rng(seed)
    x, accuracy = random.dirichlet(np.ones(classes), members), random.uniform(0.3, 1, members)
    sets = [*(frozenset([c]) for c in range(classes)), frozenset(range(classes))]
    masses = np.column_stack([x * accuracy[:, None], 1 - accuracy])
    combined = Counter()
    for picks in product(range(len(sets)), repeat=members):
        combined[frozenset.intersection(*(sets[i] for i in picks))] += math.prod(
            masses[range(members), picks]
        )
    conflict = combined[frozenset()]
    fused = np.array([combined[focal] for focal in sets]) / (1 - conflict)
    jaccard = np.array([[len(a & b) / len(a | b) for a in sets] for b in sets])
    support = [sum(1 - np.sqrt((a - b) @ jaccard @ (a - b) / 2) for b in masses) for a in masses]

    for threshold, expected in ((1, fused), (0, masses[np.argmax(support)])):
        found = fuse_evidence(x[None], accuracy, threshold)
        assert (found.conflict[0], found.uncommitted[0]) == pytest.approx((conflict, expected[-1]))
        np.testing.assert_allclose(found.probabilities[0], expected[:-1] + expected[-1] / classes)
