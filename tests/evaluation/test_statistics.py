from itertools import groupby, product

import numpy as np
import pytest
from builders import SHARED, needs_shared, read_rows, simulated_members
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, ndtri
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats import contingency_tables, multitest, proportion

from lesionboard.evaluation import significance
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.curves import reliability_curve, roc_curve
from lesionboard.evaluation.intervals import wilson
from lesionboard.evaluation.metrics import rate_counts, scores, weighted_scores
from lesionboard.evaluation.positive import infer_positive
from lesionboard.evaluation.summary import score, summarise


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
    found = weighted_scores(y, p, weights[None].astype(float), said)
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(
        roc_curve(y == 1, p[:, 1]),
        reference.roc_curve(y == 1, p[:, 1], drop_intermediate=False)[:2],
    )


def test_calibration_error_and_npv_on_paper():
    p = np.array([[0.95, 0.05]] * 2 + [[0.35, 0.65]] * 2)
    found = scores(np.array([0, 1, 1, 1]), p, p.argmax(axis=1), positive=1)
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


def test_intervals_cover_with_several_images_a_patient_and_are_not_far_too_wide():
    truth, found, by_wilson = {"accuracy": ndtr(1), "auc": ndtr(2**0.5)}, [], []
    for seed in range(300):
        cohort, (p,) = clustered(seed)
        found.append(score(cohort, p, resamples=100).metrics)
        low, high = wilson(found[-1]["accuracy"].value * len(p), len(p))
        by_wilson.append(low <= truth["accuracy"] <= high)
    for name, true in truth.items():
        value, low, high = np.transpose([(f[name].value, f[name].low, f[name].high) for f in found])
        assert ((low <= true) & (true <= high)).mean() >= 0.93
        assert (high - low).mean() < 1.6 * (2 * 1.96 * value.std())
    assert np.mean(by_wilson) < 0.8


def test_paired_tests_find_a_real_gap_and_seldom_a_false_one():
    false = [
        significance.compare(cohort, *p) for cohort, p in (clustered(seed, 2) for seed in range(40))
    ]
    assert sum(found.auc.p < 0.05 for found in false) <= 5
    assert sum(found.accuracy.p < 0.05 for found in false) <= 5
    cohort, (p,) = clustered(0)
    assert significance.compare(cohort, p, np.random.default_rng(0).permutation(p)).auc.p < 0.001


def test_lesions_and_patients():
    second = np.array([0.9, 0.4, 0.2, 0.1, 0.8])
    patients, lesions = (np.array(list(text)) for text in ("AABCC", "11234"))
    cohort = Cohort("ab", np.array([1, 1, 0, 0, 1]), patients, "b", lesions)
    found = summarise(cohort, np.column_stack([1 - second, second]))
    assert (found.metrics["sensitivity"].value, found.per_lesion.metrics["accuracy"].value) == (
        2 / 3,
        1,
    )
    assert (found.per_patient.cases, found.mixed_label_patients) == (2, ["C"])
    assert found.per_lesion.metrics["auc"].low < 0.7


def test_the_positive_class_never_comes_from_order():
    named = (["Malignant", "normal"], ["0", "1"], ["non-malignant", "other"], ["cancer", "tumour"])
    assert [infer_positive(classes) for classes in named] == ["Malignant", None, None, None]
    several = (
        ["benign", "malignant", "normal"],
        ["cancer", "benign", "normal"],
        ["hcc", "metastasis", "normal"],
    )
    assert [infer_positive(classes) for classes in several] == ["malignant", "cancer", None]


def two_classes(share):
    return np.column_stack([1 - share, share])


@pytest.mark.parametrize(
    ("positives", "negatives", "images", "auc"),
    [(1, 59, 1, 0.8), (2, 98, 1, 0.9), (3, 147, 1, 0.98), (3, 100, 20, 0.6), (10, 40, 5, 0.98)],
)
def test_intervals_cover_with_a_rare_class(positives, negatives, images, auc):
    random, gap, covered = np.random.default_rng(0), 2**0.5 * ndtri(auc), []
    truth = {"auc": auc} | dict.fromkeys(("balanced_accuracy", "sensitivity"), ndtr(gap / 2))
    people = positives + negatives
    for _ in range(150):
        patients = np.repeat(np.arange(people), random.integers(1, images + 1, people))
        labels = (patients < positives).astype(int)
        noise = 0.8 * random.normal(size=people)[patients] + 0.6 * random.normal(size=len(labels))
        p = two_classes(ndtr(gap * (labels - 0.5) + noise))
        found = score(Cohort("ab", labels, patients, "b"), p, resamples=40).metrics
        covered.append([found[n].low <= value <= found[n].high for n, value in truth.items()])
    assert np.mean(covered, axis=0).min() >= 0.93
    assert "no interval: a class has fewer than 10" in str(found["log_loss"])


def test_few_errors_get_the_exact_interval_and_many_wilsons():
    for wrong, method in ((0, "beta"), (3, "beta"), (60, "wilson")):
        said = two_classes(np.where(np.arange(200) < wrong, 0.1, 0.9))
        found = score(Cohort("ab", np.ones(200, int), np.arange(200), "b"), said, 10).metrics
        expected = proportion.proportion_confint(200 - wrong, 200, method=method)
        assert (found["sensitivity"].low, found["sensitivity"].high) == pytest.approx(expected)


def test_no_score_of_a_few_cases_has_an_interval_of_no_width():
    for share in ([0.9, 0.2, 0.1], [0.1, 0.8, 0.9]):
        found = score(
            Cohort("ab", np.array([1, 0, 0]), np.arange(3), "b"), two_classes(np.array(share))
        )
        for estimate in [*found.metrics.values(), *found.per_class["b"].values()]:
            assert estimate.no_interval or estimate.high - estimate.low > 0.3


def test_a_paired_difference_in_auc_is_not_tested_on_two_positives():
    x, _ = simulated_members(100, 2, 2)
    cohort = Cohort("ab", (np.arange(100) < 2).astype(int), np.arange(100))
    found = significance.compare(cohort, x[:, 0], x[:, 1]).auc
    assert (found.p, found.low) == (None, None) and "fewer than 10" in found.no_interval


def test_a_bias_against_one_class_shows_in_its_calibration():
    random, patients = np.random.default_rng(0), np.arange(2000) // 2
    odds = random.normal(0, 1.5, 2000)
    labels = (random.random(2000) < expit(1.2 + 0.7 * odds)).astype(int)
    found = score(Cohort("ab", labels, patients, "b"), two_classes(expit(odds)), 10).metrics
    options = {"cov_type": "cluster", "cov_kwds": {"groups": patients}}
    fits = {
        "calibration_slope": GLM(labels, np.column_stack([odds, np.ones(2000)]), Binomial()),
        "calibration_intercept": GLM(labels, np.ones((2000, 1)), Binomial(), offset=odds),
    }
    for name, model in fits.items():
        fit = model.fit(**options)
        assert found[name].value == pytest.approx(fit.params[0])
        assert [found[name].low, found[name].high] == pytest.approx(fit.conf_int()[0], abs=0.002)
    assert found["calibration_error"].value == pytest.approx(
        labels.mean() - expit(odds).mean(), abs=0.01
    )
    stated, observed = reliability_curve(labels == 1, expit(odds))
    expected = calibration_curve(labels, expit(odds), n_bins=8, strategy="quantile")
    np.testing.assert_allclose([observed, stated], expected)


def test_cases_with_no_id_are_not_counted_as_patients():
    x, y = simulated_members(30, 1, 2)
    cohort = Cohort("ab", y, np.arange(30) // 2, unidentified=np.ones(30, bool))
    found = summarise(cohort, x[:, 0])
    assert (found.patients, found.per_patient, found.counted) == (
        0,
        None,
        "30 cases with no patient ids",
    )
    cohort.unidentified[:20] = False
    assert score(cohort, x[:, 0]).counted == "20 cases of 10 patients, and 10 with no patient id"
