import lightgbm
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from lesionboard.inference.steps.gradient import class_gradient
from lesionboard.inference.steps.step import Step
from lesionboard.learners.classifiers import fit_classifier
from lesionboard.learners.convert import booster_to_step, to_step

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MODELS = [
    LogisticRegression(),
    DecisionTreeClassifier(),
    RandomForestClassifier(20),
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=30),
    KNeighborsClassifier(),
    MLPClassifier((8, 8), max_iter=30),
    OneVsRestClassifier(SVC()),
    OneVsRestClassifier(SVC(kernel="poly", coef0=1)),
]


def problem(classes):
    x, y = make_classification(300, 10, n_informative=5, n_classes=classes, random_state=0)
    return x[:200].astype(np.float32), y[:200], x[200:].astype(np.float32), y[200:]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", MODELS)
def test_a_stored_step_predicts_as_scikit_learn_does(model, classes):
    x, y, fresh, _ = problem(classes)
    model.fit(x, y)
    expected = getattr(model, "predict_proba", None) or model.decision_function
    stored = Step.from_bytes(to_step(model).to_bytes())
    np.testing.assert_allclose(stored(fresh), expected(fresh).reshape(100, -1), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_stored_step_predicts_as_lightgbm_does(classes):
    x, y, fresh, _ = problem(classes)
    model = lightgbm.LGBMClassifier(n_estimators=20, verbosity=-1).fit(x, y)
    np.testing.assert_allclose(
        booster_to_step(model.booster_, classes)(fresh), model.predict_proba(fresh)
    )


@pytest.mark.parametrize(
    "name", ["logistic", "ridge", "svm", "cubic_svm", "forest", "adaboost", "mlp", "stack"]
)
def test_every_head_learns_and_allows_for_an_absent_class(name):
    x, y, fresh, truth = problem(2)
    probabilities = fit_classifier(
        name, x, 2 * y, np.arange(200) // 2, classes=3, trees=20, seed=0
    )(fresh)
    assert (probabilities.argmax(axis=1) == 2 * truth).mean() > 0.7
    np.testing.assert_allclose(probabilities[:, [0, 2]].sum(axis=1), 1)


def test_the_gradient_is_that_of_the_log_odds():
    x, y, fresh, _ = problem(4)
    head = to_step(MLPClassifier((8,), max_iter=30, random_state=0).fit(x, y))
    point = fresh[:1].astype(float)
    shares = head(np.vstack([point, point + 1e-6 * np.eye(10)]))[:, 2]
    odds = np.log(shares / (1 - shares))
    np.testing.assert_allclose(
        class_gradient(head, point, 2)[0], (odds[1:] - odds[0]) / 1e-6, atol=1e-4
    )
