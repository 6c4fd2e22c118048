import numpy as np
import pytest
from builders import simulated_members

from lesionboard.ensemble.thresholds import (
    conformal_floor,
    cross_fitted,
    operating_point,
    threshold_for,
)
from lesionboard.evaluation.cohort import Cohort
from lesionboard.inference.decision import decide


def test_the_rule_on_paper():
    assert decide(np.array([[0.74, 0.26], [0.79, 0.21], [0.78, 0.22]]), 1, 0.22).tolist() == [
        1,
        0,
        1,
    ]
    three = np.array([[0.5, 0.3, 0.2], [0.2, 0.25, 0.55], [0.1, 0.55, 0.35]])
    assert decide(three, 1, 0.3).tolist() == [1, 2, 1]
    assert decide(three, 1, 0.6).tolist() == [0, 2, 2]
    assert decide(three, 1, None).tolist() == [0, 2, 1]


def test_sets_and_thresholds_keep_their_promise_on_fresh_cases():
    covered, caught = [], []
    for seed in range(100):
        x, y = simulated_members(600, 1, 2, seed)
        x, fresh = x[:, 0], np.arange(100, 600)
        covered.append((x[fresh, y[fresh]] >= conformal_floor(x[:100], y[:100], 0.9)).mean())
        threshold = threshold_for(y[:100] == 1, x[:100, 1], 0.9)
        caught.append((x[fresh, 1][y[fresh] == 1] >= threshold).mean())
    assert 0.895 < np.mean(covered) < 0.915
    assert 0.895 < np.mean(caught) < 0.925


def test_no_probable_positive_is_missed_for_nothing():
    positive, scores = np.arange(80) < 40, np.r_[np.linspace(0.61, 1, 40), np.linspace(0, 0.4, 40)]
    assert threshold_for(positive, scores, 0.9) == 0.5
    scores[-1] = 0.615
    assert threshold_for(positive, scores, 0.9) == pytest.approx(0.62)


@pytest.mark.parametrize(("patients", "supported"), [(5, False), (18, False), (19, True)])
def test_a_target_that_too_few_patients_cannot_support_says_so(patients, supported):
    x, _ = simulated_members(200, 1, 2)
    people = np.arange(200) // 4
    cohort = Cohort("ab", (people < patients).astype(int), people, "b")
    words = str(operating_point(cohort, x[:, 0], 0.95))
    assert ("aims at a sensitivity of 95%" in words, "not supported" in words) == (
        supported,
        not supported,
    )
    assert patients != 5 or "can promise only 83%" in words


def test_out_of_fold_sensitivity_is_not_met_by_construction():
    found, labels = [], (np.arange(50) < 5).astype(int)
    for seed in range(50):
        x = simulated_members(50, 1, 2, seed)[0][:, 0] * [1, 0.4]
        cohort = cross_fitted(Cohort("ab", labels, np.arange(50), "b"), x, np.arange(50) % 5, 0.95)
        found.append(cohort.decide(x)[:5].mean())
    assert np.mean(found) == pytest.approx(0.8)  # the lowest of five is missed
