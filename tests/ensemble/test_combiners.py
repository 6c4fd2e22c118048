import numpy as np
import pytest
from builders import simulated_members
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from lesionboard.ensemble.combiners import COMBINERS, create_combiner
from lesionboard.inference.steps.step import Step


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", COMBINERS)
def test_the_contract(name, classes):
    x, y = simulated_members(700, 4, classes)
    combiner = create_combiner(name, stacking_trials=2).fit(x[:300], y[:300])
    found = combiner.predict_proba(x[300:])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found.min() >= 0
    assert (found.argmax(axis=1) == y[300:]).mean() > (y[300:] == x[300:].argmax(axis=2).T).mean()
    np.testing.assert_array_equal(
        clone(combiner).fit(x[:300], y[:300]).predict_proba(x[300:]), found
    )
    np.testing.assert_allclose(
        Step.from_bytes(combiner.to_step().to_bytes())(x[300:].reshape(400, -1)), found
    )


def test_they_work_in_a_pipeline_with_named_classes():
    x, y = simulated_members(200, 3, 2)
    pipeline = make_pipeline(create_combiner("weighted"))
    assert (
        cross_val_score(
            pipeline, x.reshape(200, -1), np.array(["a", "b"])[y], scoring="roc_auc"
        ).min()
        > 0.75
    )


def test_hard_votes_and_their_tie_rule():
    x = np.array(
        [[[0.6, 0.4], [0.6, 0.4], [0, 1], [0.4, 0.6]], [[0.6, 0.4], [0.6, 0.4], [0.6, 0.4], [0, 1]]]
    )
    assert create_combiner("hard").fit(x, [0, 1]).predict(x).tolist() == [1, 0]


def test_rank_weights_are_the_papers():
    x, y = simulated_members(5000, 4, 2)
    np.testing.assert_allclose(
        create_combiner("rank_weighted").fit(x[:, ::-1], y).weights_ * 13, [1, 2, 4, 6]
    )


@pytest.mark.parametrize("search", ["solver", "optuna"])
def test_a_search_turns_away_from_a_misleading_member(search):
    x, y = simulated_members(600, 3, 2)
    x[:, 1] = x[::-1, 0]  # another case's answer
    combiner = create_combiner("weighted", search=search, trials=40).fit(x, y)
    assert combiner.weights_.argmin() == 1
    assert len(combiner.trials_) > 3
