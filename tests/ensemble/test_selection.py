import numpy as np
import pytest
from builders import simulated_members
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from lesionboard.ensemble.calibration import fit_calibration
from lesionboard.ensemble.pool import Pool
from lesionboard.ensemble.selection import select
from lesionboard.ensemble.settings import Ensembling
from lesionboard.errors import ParamsError
from lesionboard.inference.steps.operations import softmax


def choose(x, y, costs=None, folds=None, **settings):
    names = [f"m{member}" for member in range(x.shape[1])]
    pool = Pool(names, [{n: c} for n, c in zip(names, costs or [1] * len(names), strict=True)], x)
    return select(pool, y, np.arange(len(y)), folds, Ensembling(**settings))


def test_fifty_members_of_noise_score_at_chance():
    found = []
    for seed in range(4):
        x, y = simulated_members(300, 50, 2, seed, signal=0)
        found.append(roc_auc_score(y, choose(x, y, sizes=(2, 5, 20)).nested[:, 1]))
    assert 0.43 < np.mean(found) < 0.55


def test_a_blocks_labels_never_change_its_own_score():
    x, y = simulated_members(200, 5, 3)
    folds = np.arange(200) % 5
    changed = np.where(folds == 2, (y + 1) % 3, y)
    before, after = (choose(x, labels, folds=folds).nested for labels in (y, changed))
    np.testing.assert_array_equal(before[folds == 2], after[folds == 2])
    assert not np.allclose(before[folds != 2], after[folds != 2])


def test_the_sweep_covers_every_size_and_finds_a_real_gain():
    x, y = simulated_members(1500, 5, 3)
    found = choose(x, y)
    swept = {f"{combiner}-top{size}" for combiner in ("soft", "weighted") for size in range(2, 6)}
    assert found.candidates.keys() == swept | {"best-member", "greedy"}
    ours, best = ((p.argmax(axis=1) == y).mean() for p in (found.nested, found.nested_best_member))
    assert ours > best + 0.02


def test_a_tie_goes_to_the_cheapest():
    x, y = simulated_members(300, 1, 2)
    found = choose(np.repeat(x, 3, axis=1), y)
    assert len(found.candidates[found.chosen].members) == 1


def test_a_balanced_vote_stays_until_it_is_refuted():
    def chosen(x, y):
        names = [f"m{member}" for member in range(x.shape[1])]
        pool = Pool(names, [{n: 1} for n in names], x, ["shape"] + ["lesion"] * (len(names) - 1))
        found = select(pool, y, np.arange(len(y)), None, Ensembling(prefer="balanced"))
        return found.candidates[found.chosen]

    x, y = simulated_members(120, 4, 2)
    kept = chosen(x, y)
    assert kept.name == "balanced"
    assert kept.combiner.weights_[np.argsort(kept.members)] == pytest.approx([0.5] + [1 / 6] * 3)
    x, y = simulated_members(1500, 4, 2)
    x[:, 2:] = x[:, 2:, ::-1]  # two members mislead
    assert chosen(x, y).name not in ("balanced", "soft-top4")


def test_a_latency_budget_binds():
    x, y = simulated_members(900, 4, 2)
    found = choose(x, y, costs=[100, 4, 4, 4], latency_ms=9)
    assert sorted(found.candidates[found.chosen].members) == [1, 2]
    with pytest.raises(ParamsError, match="raise latency_ms"):
        choose(x, y, latency_ms=0.5)


def test_calibration_recovers_true_probabilities():
    random = np.random.default_rng(0)
    true = random.dirichlet([1, 2, 3], 20000)
    labels = (random.random((20000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    distorted = true**2 * [4, 1, 1]
    distorted /= distorted.sum(axis=1, keepdims=True)
    assert np.abs(fit_calibration(distorted, labels)(distorted) - true).mean() < 0.01


def test_eight_classes_of_unequal_size_keep_their_rare_ones():
    """The best rule knows that the members' errors are independent, which a vote does not assume."""
    random = np.random.default_rng(0)
    shares = np.array([40, 22, 13, 9, 6, 5, 3, 2]) / 100
    y = random.choice(8, 1500, p=shares)
    seen = 1.2 * np.eye(8)[y][:, None] + random.normal(size=(1500, 4, 8))
    x = softmax(1.2 * seen + np.log(shares))
    best = softmax(1.2 * seen.sum(axis=1) + np.log(shares)).argmax(axis=1)
    pool = Pool(list("abcd"), [{n: 1} for n in "abcd"], x, ["shape"] + ["lesion"] * 3)
    nested = select(pool, y, np.arange(1500), None, Ensembling(prefer="balanced")).nested
    ours, plain = nested.argmax(axis=1), x.mean(axis=1).argmax(axis=1)
    assert balanced_accuracy_score(y, ours) > balanced_accuracy_score(y, best) - 0.1
    assert balanced_accuracy_score(y, ours) > balanced_accuracy_score(y, plain) + 0.1
    assert nested.mean(axis=0) == pytest.approx(np.bincount(y) / 1500, abs=0.01)
