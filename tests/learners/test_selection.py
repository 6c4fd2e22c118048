import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from lesionboard.learners.kpca import LandmarkKernelPCA
from lesionboard.learners.selection import SELECTORS, CorrelationSelector, information_gain

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(2, size=400)
X = RANDOM.normal(size=(400, 40))
X[:, :3] += 1.5 * LABELS[:, None]
X[:, 3] = X[:, 0]


@pytest.mark.parametrize("name", SELECTORS)
def test_a_selector_keeps_the_signal_and_works_in_a_pipeline(name):
    selector = SELECTORS[name]().fit(X, LABELS)
    kept = selector.get_support()
    assert kept[1] and kept[2] and kept.sum() < 30
    np.testing.assert_array_equal(selector.to_step()(X), selector.transform(X))
    assert (
        cross_val_score(make_pipeline(SELECTORS[name](), LogisticRegression()), X, LABELS).mean()
        > 0.83
    )


def test_cfs_drops_a_redundant_copy():
    assert CorrelationSelector().fit(X, LABELS).get_support(indices=True).tolist() == [0, 1, 2]


def test_information_gain_agrees_with_scikit_learn():
    quartile = np.argsort(np.argsort(X[:, 1])) // 100
    assert information_gain(X, LABELS)[1] == pytest.approx(
        mutual_info_score(LABELS, quartile) / np.log(2), abs=1e-5
    )


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ("linear", {}),
        ("cubic", {"kernel": "poly"}),
        ("gaussian", {"kernel": "rbf", "gamma": 1 / 80}),
    ],
)
def test_kernel_pca_agrees_with_scikit_learn(kernel, options):
    expected = KernelPCA(5, eigen_solver="dense", **options).fit(X[:200]).transform(X[200:])
    found = LandmarkKernelPCA(5, kernel).fit(X[:200]).transform(X[200:])
    np.testing.assert_allclose(
        np.abs(found / found.std()), np.abs(expected / expected.std()), atol=1e-6
    )
