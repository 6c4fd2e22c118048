import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from lesionboard.learners.ridge import CalibratedRidge, left_out_scores, principal_axes

SHAPES = [(40, 100), (120, 15)]


def problem(rows, features):
    random = np.random.default_rng(0)
    y = np.arange(rows) // 4 % 3
    return random.normal(size=(rows, features)) + y[:, None] * random.normal(size=features) / 3, y


@pytest.mark.parametrize("shape", SHAPES)
def test_left_out_scores_equal_scikit_learns_refits(shape):
    x, y = problem(*shape)
    targets, patients, penalties = np.eye(3)[y], np.arange(len(y)) // 4, np.array([3.0, 80.0])
    found = left_out_scores(*principal_axes(x - x.mean(axis=0)), targets, patients, penalties)
    for scores, penalty in zip(found, penalties, strict=True):
        expected, shares = (
            cross_val_predict(model, x, targets, groups=patients, cv=LeaveOneGroupOut())
            for model in (Ridge(penalty), DummyRegressor())
        )
        np.testing.assert_allclose(scores, expected - shares, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_its_scores_are_scikit_learns_up_to_one_factor(shape):
    x, y = problem(*shape)
    model = CalibratedRidge().fit(x, y)
    found, expected = (
        model.scores_(x + 1),
        Ridge(model.penalty_).fit(x, np.eye(3)[y]).predict(x + 1) - np.bincount(y) / len(y),
    )
    np.testing.assert_allclose(found / found.std(), expected / expected.std(), atol=1e-6)


def test_recognising_a_patient_earns_no_confidence():
    random = np.random.default_rng(0)
    patients = np.arange(400) // 10
    x = random.normal(size=(40, 300))[patients] + 0.1 * random.normal(size=(400, 300))
    fresh = random.normal(size=(200, 300))
    by_patient, by_row = (
        np.abs(CalibratedRidge().fit(x, patients % 2, groups).to_step()(fresh) - 0.5).mean()
        for groups in (patients, None)
    )
    assert by_patient < 0.15 < by_row


def test_constant_features_give_the_class_shares():
    x, y = np.zeros((40, 5), np.float32), np.arange(40) % 4 // 3
    assert CalibratedRidge().fit(x, y).to_step()(x[:1])[0] == pytest.approx([0.75, 0.25], abs=0.1)
