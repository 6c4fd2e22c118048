"""The comparison with a reader, and the decision curve, against independent references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score, roc_curve

from lesionboard.data.case import Opinion
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.curves import RISKS, net_benefit
from lesionboard.evaluation.readers import compare_reader, specificity_at


def read_cases(cases=400):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=cases)
    ours = expit(1.5 * (1.5 * labels - 0.75 + random.normal(size=cases)))
    grades = np.clip(np.round(2.8 + 1.5 * labels + random.normal(size=cases)), 2, 5)
    cohort = Cohort(["benign", "malignant"], labels, np.arange(cases).astype(str), "malignant")
    return cohort, np.column_stack([1 - ours, ours]), grades


def test_a_readers_points_and_aucs_are_scikit_learns():
    cohort, shares, grades = read_cases()
    opinions = [None] * 20 + [Opinion(f"{grade:g}", grade) for grade in grades[20:]]
    found = compare_reader(cohort, shares, opinions, "cases")
    labels, ours, grades, auc = cohort.labels[20:], shares[20:, 1], grades[20:], found.scores["auc"]
    assert (found.compared, found.unread) == (380, 20)
    assert auc.reader.value == pytest.approx(roc_auc_score(labels, grades))
    assert auc.model.value == pytest.approx(roc_auc_score(labels, ours))
    assert auc.model_gain.low < auc.model.value - auc.reader.value < auc.model_gain.high
    assert auc.together_gain.low > 0.03  # their errors are independent
    assert [point.said for point in found.points] == ["3 or more", "4 or more", "5 or more"]
    for point, cut in zip(found.points, (3, 4, 5), strict=True):
        assert point.sensitivity.value == pytest.approx(recall_score(labels, grades >= cut))
        assert point.specificity.value == pytest.approx(recall_score(1 - labels, grades < cut))


def test_diagnoses_are_compared_by_accuracy_too():
    cohort, shares, grades = read_cases()
    opinions = [Opinion(cohort.classes[int(grade > 3)], None) for grade in grades]
    found = compare_reader(cohort, shares, opinions, "cases")
    accuracy = found.scores["most_probable_accuracy"]
    assert accuracy.reader.value == pytest.approx(((grades > 3) == cohort.labels).mean())
    assert [point.said for point in found.points] == ["malignant"]
    assert compare_reader(cohort, shares, [None] * len(grades), "cases") is None


@given(st.integers(0, 1000), st.floats(0, 1))
def test_specificity_at_a_sensitivity_is_read_off_the_roc_curve(seed, sensitivity):
    random = np.random.default_rng(seed)
    positive, weights = np.arange(40) % 3 == 0, random.integers(1, 4, (1, 40))
    scores = (positive + random.normal(size=40)).round(1)
    alarms, found, _ = roc_curve(
        positive, scores, sample_weight=weights[0], drop_intermediate=False
    )
    expected = 1 - alarms[found >= sensitivity - 1e-10].min()
    assert specificity_at(np.array([sensitivity]), positive, scores, weights) == pytest.approx(
        expected
    )


def test_net_benefit_worked_on_paper():
    # At a risk of 20%, 2 of 5 are found and 1 is a false alarm, which weighs 1/4.
    positive, scores = np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.3, 0.5, 0.1, 0.05])
    assert net_benefit(positive, scores)[RISKS == 0.2] == pytest.approx(2 / 5 - 1 / 5 / 4)
