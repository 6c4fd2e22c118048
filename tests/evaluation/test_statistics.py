from itertools import groupby, product

import numpy as np
import pytest
from builders import SHARED, needs_shared, read_rows, simulated_members
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn import metrics as reference
from statsmodels.stats import contingency_tables, multitest, proportion

from lesionboard.evaluation import significance
from lesionboard.evaluation.curves import roc_curve
from lesionboard.evaluation.intervals import wilson
from lesionboard.evaluation.metrics import infer_positive, rate_counts, scores, weighted_scores
from lesionboard.evaluation.summary import Cohort, score, summarise


@given(st.integers(2, 5), st.integers(0, 999))
def test_scores_agree_with_scikit_learn_under_any_weights(classes, seed):
    x, y = simulated_members(40, 1, classes, seed)
    y = np.concatenate([y, np.arange(40) % classes])
    p = np.tile(x[:, 0], (2, 1))  # with ties
    weights = np.random.default_rng(seed).integers(1, 4, 80)
    said, by = p.argmax(axis=1), {"sample_weight": weights}
    macro = {"average": "macro", "zero_division": 0, **by}
    expected = {
        "auc": reference.roc_auc_score(y, p if classes > 2 else p[:, 1], multi_class="ovr", **by),
        "accuracy": reference.accuracy_score(y, said, **by),
        "balanced_accuracy": reference.balanced_accuracy_score(y, said, **by),
        "macro_precision": reference.precision_score(y, said, **macro),
        "macro_sensitivity": reference.recall_score(y, said, **macro),
        "macro_f1": reference.f1_score(y, said, **macro),
        "log_loss": reference.log_loss(y, p, **by),
        "brier": reference.brier_score_loss(y, p, **by),
    }
    found = weighted_scores(y, p, weights[None].astype(float))
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(
        roc_curve(y == 1, p[:, 1]),
        reference.roc_curve(y == 1, p[:, 1], drop_intermediate=False)[:2],
    )


def test_calibration_error_and_npv_on_paper():
    p = np.array([[0.95, 0.05]] * 2 + [[0.35, 0.65]] * 2)
    found = scores(np.array([0, 1, 1, 1]), p, positive=1)
    assert (found["calibration_error"], found["npv"], found["specificity"]) == pytest.approx(
        (0.4, 0.5, 1)
    )


@needs_shared
def test_the_liver_papers_tables():
    models = [
        list(rows)
        for _, rows in groupby(
            read_rows(SHARED / "papers/liver-ultrasound-counts.csv"), lambda r: r["model"]
        )
    ]
    assert len(models) == 18
    for rows in models:
        rates = rate_counts(
            *(np.array([int(row[key]) for row in rows]) for key in ("tp", "fp", "fn", "tn"))
        )
        for name in ("precision", "sensitivity", "specificity"):
            assert np.divide(*rates[name]).mean() == pytest.approx(
                float(rows[0][f"macro_{name}"]), abs=0.0006
            )


def test_wilson():
    assert np.round([wilson(777, 1000), wilson(172, 231)], 3).tolist() == [
        [0.750, 0.802],
        [0.685, 0.797],
    ]
    assert wilson(0, 7) == pytest.approx(proportion.proportion_confint(0, 7, method="wilson"))


@given(st.integers(0, 40), st.integers(1, 40))
def test_mcnemar_agrees_with_statsmodels(wins, losses):
    right = np.arange(wins + losses) < wins
    table = [[0, wins], [losses, 0]]
    expected = contingency_tables.mcnemar(table, exact=wins + losses < 25, correction=False).pvalue
    assert significance.mcnemar(right, ~right) == pytest.approx(expected)
    exact = contingency_tables.mcnemar(table).pvalue
    assert significance.sign_flip(right, ~right, np.arange(len(right))) == pytest.approx(exact)


def test_the_sign_flip_test_counts_patients_not_cases():
    gains = np.array([5, 3, 3, -1, 2])
    right, patients = np.repeat(gains > 0, abs(gains)), np.repeat(range(5), abs(gains))
    expected = np.mean([abs(gains @ signs) >= gains.sum() for signs in product((-1, 1), repeat=5)])
    assert significance.sign_flip(right, ~right, patients) == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels(p):
    assert significance.holm(p) == pytest.approx(multitest.multipletests(p, method="holm")[1])


def test_agreement():
    x, _ = simulated_members(100, 2, 3)
    said, found = x.argmax(axis=2).T, significance.agreement(x)
    assert found["kappa"][0][1] == pytest.approx(reference.cohen_kappa_score(*said))
    assert found["pearson"][0][1] == pytest.approx(np.corrcoef(said)[0, 1])


def clustered(seed, models=1):
    """40 patients of 1 to 20 alike images. A model's margin is normal with mean 1 and variance 1."""
    random = np.random.default_rng(seed)
    patients = np.repeat(np.arange(40), random.integers(1, 21, 40))
    labels = patients % 2
    margin = (
        1
        + 0.8 * random.normal(size=(models, 40))[:, patients]
        + 0.6 * random.normal(size=(models, len(labels)))
    )
    second = ndtr(margin * (2 * labels - 1))
    return Cohort("ab", labels, patients), np.stack([1 - second, second], axis=2)


def test_intervals_cover_about_95_percent_with_several_images_a_patient():
    truth, covered, by_wilson = {"accuracy": ndtr(1), "auc": ndtr(2**0.5)}, [], []
    for seed in range(300):
        cohort, (p,) = clustered(seed)
        found = score(cohort, p, resamples=100).metrics
        covered.append(
            [found[name].low <= value <= found[name].high for name, value in truth.items()]
        )
        low, high = wilson(found["accuracy"].value * len(p), len(p))
        by_wilson.append(low <= truth["accuracy"] <= high)
    assert all(0.92 <= share <= 0.985 for share in np.mean(covered, axis=0))
    assert np.mean(by_wilson) < 0.8


def test_paired_tests_find_a_real_gap_and_seldom_a_false_one():
    false = [
        significance.compare(cohort, *p) for cohort, p in (clustered(seed, 2) for seed in range(40))
    ]
    assert sum(found.auc.p < 0.05 for found in false) <= 5
    assert sum(found.accuracy.p < 0.05 for found in false) <= 5
    cohort, (p,) = clustered(0)
    assert significance.compare(cohort, p, np.random.default_rng(0).permutation(p)).auc.p < 0.001


def test_lesions_patients_and_subgroups():
    second = np.array([0.9, 0.4, 0.2, 0.1, 0.8])
    patients, lesions, sites = (np.array(list(text)) for text in ("AABCC", "11234", "xxxyy"))
    cohort = Cohort("ab", np.array([1, 1, 0, 0, 1]), patients, "b", lesions, {"site": sites})
    found = summarise(cohort, np.column_stack([1 - second, second]))
    assert (found.metrics["sensitivity"].value, found.per_lesion.metrics["accuracy"].value) == (
        2 / 3,
        1,
    )
    assert (found.per_patient.cases, found.mixed_label_patients) == (2, ["C"])
    assert found.subgroups["site"]["x"].metrics["accuracy"].value == pytest.approx(2 / 3)
    assert found.per_lesion.metrics["auc"].low < 0.7


def test_the_positive_class_never_comes_from_order():
    named = (["Malignant", "normal"], ["0", "1"], ["non-malignant", "other"], ["cancer", "tumour"])
    assert [infer_positive(classes) for classes in named] == ["Malignant", None, None, None]
