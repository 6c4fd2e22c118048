"""Balancing classes within a scanner that predicts the label, and the score within it."""

import numpy as np
import pytest
from builders import cases_of, lesion_set, read_rows, write_rows
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from lesionboard.data.shortcuts import balancing_repeats, strata_of
from lesionboard.evaluation.cohort import Cohort
from lesionboard.evaluation.summary import summarise
from lesionboard.learners.ridge import CalibratedRidge
from lesionboard.members.job import Job
from lesionboard.members.shape import Shape
from lesionboard.members.workspace import Workspace


def confounded(cases, seed, agreement=0.85):
    """Labels, scanners, and features of which the first shows the lesion and the second the scanner."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=cases)
    scanners = np.where(random.random(cases) < agreement, labels, 1 - labels)
    return (
        labels,
        scanners,
        random.normal(size=(cases, 6))
        + np.outer(labels, np.eye(6)[0])
        + 4 * np.outer(scanners, np.eye(6)[1]),
    )


def test_a_balanced_member_carries_to_where_the_scanner_says_nothing():
    (labels, scanners, x), (truth, _, fresh) = confounded(600, 0), confounded(3000, 1, 0.5)
    people = np.arange(600)
    rows = np.repeat(people, balancing_repeats({"site": scanners}, labels, people))
    plain, balanced = (
        roc_auc_score(truth, CalibratedRidge().fit(x[r], labels[r], r).to_step()(fresh)[:, 1])
        for r in (people, rows)
    )
    assert plain < 0.65 and balanced > 0.72  # the lesion alone allows 0.76


@given(st.integers(0, 999), st.floats(0.5, 1))
def test_no_case_is_dropped_and_the_set_stays_near_twice_its_size_at_most(seed, agreement):
    labels, scanners, _ = confounded(200, seed, agreement)
    repeats = balancing_repeats({"site": scanners}, labels, np.arange(200))
    assert repeats.min() == 1 and repeats.max() <= 8 and repeats.sum() <= 450


def test_a_scanner_for_each_class_leaves_the_classes_shares_alone():
    labels = np.repeat([0, 1, 2], [150, 40, 20])
    assert set(balancing_repeats({"image size": labels}, labels, np.arange(210))) == {1}


def test_a_folds_own_labels_never_decide_its_balance(tmp_path):
    labels, scanners, _ = confounded(80, 2)
    rows = read_rows(lesion_set(tmp_path, 80, views=1))
    sheet = write_rows(
        tmp_path / "labels.csv", [r | {"site": s} for r, s in zip(rows, scanners, strict=True)]
    )
    cases, folds = cases_of(sheet), np.arange(80) % 4

    def first_fold(labels, strata):
        work = Workspace(tmp_path, tmp_path)
        return Job(work, cases, labels, np.arange(80), folds, seed=0, code="", strata=strata).folds[
            0
        ]

    fold = first_fold(labels, strata_of(cases))
    assert first_fold(np.where(folds == 0, 1 - labels, labels), strata_of(cases)).key == fold.key
    drawn = fold.training[Shape(kind="shape").sample(fold, np.arange(60), None)]
    assert abs(np.corrcoef(labels[drawn], scanners[drawn])[0, 1]) < 0.2
    assert set(first_fold(labels, {}).repeats) == {1}


def test_the_score_within_a_stratum_counts_only_its_own_pairs():
    labels, scanners, x = confounded(300, 3)
    shares = 1 / (1 + np.exp(2 - x[:, 0] - x[:, 1]))
    cohort = Cohort(["a", "b"], labels, np.arange(300).astype(str), strata={"site": scanners})
    found = summarise(cohort, np.column_stack([1 - shares, shares]))
    each = [scanners == scanner for scanner in (0, 1)]
    aucs = [roc_auc_score(labels[own], shares[own]) for own in each]
    pairs = [labels[own].sum() * (1 - labels[own]).sum() for own in each]
    within = found.auc_within["site"]
    assert within.value == pytest.approx(np.average(aucs, weights=pairs))
    assert within.high < found.metrics["auc"].value
    assert found.other_metrics()["within_stratum_auc"] == within.value
