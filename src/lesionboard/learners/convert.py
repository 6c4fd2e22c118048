"""Fitted scikit-learn and LightGBM models as steps. Anything with `to_step` converts itself."""

from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from lesionboard.inference.steps.step import Step, chain, join, step


@singledispatch
def to_step(model: Any) -> Step:
    """A step that gives `predict_proba`, `transform` or, for an SVM, `decision_function`."""
    return model.to_step()


def with_all_classes(probabilities: Step, present: np.ndarray, classes: int) -> Step:
    """Give probability zero to the classes that a model's training cases lacked."""
    if len(present) == classes:
        return probabilities
    return chain(probabilities, step("linear", weight=np.eye(classes)[present], bias=0.0))


def _class_scores(weight: np.ndarray, bias: np.ndarray) -> Step:
    if weight.shape[1] == 1:  # two classes share one logit
        weight, bias = np.hstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    return chain(step("linear", weight=weight, bias=bias), step("softmax"))


@to_step.register(LogisticRegression)
def _logistic(model: Any) -> Step:
    return _class_scores(model.coef_.T, model.intercept_)


@to_step.register(MLPClassifier)
def _perceptron(model: Any) -> Step:
    *hidden, last = zip(model.coefs_, model.intercepts_, strict=True)
    layers = [chain(step("linear", weight=w, bias=b), step("relu")) for w, b in hidden]
    return chain(*layers, _class_scores(*last))


@to_step.register(KNeighborsClassifier)
def _neighbours(model: Any) -> Step:
    targets = np.eye(len(model.classes_))[model._y]
    return step("neighbours", points=model._fit_X, targets=targets, count=model.n_neighbors)


@to_step.register(SVC)
def _two_class_svm(model: Any) -> Step:
    shared = {"support": model.support_vectors_.astype(np.float32), "gamma": model._gamma}
    if model.kernel == "rbf":
        kernel = step("gaussian_kernel", **shared)
    else:
        kernel = step("polynomial_kernel", **shared, offset=model.coef0, degree=model.degree)
    return chain(kernel, step("linear", weight=model.dual_coef_.T, bias=model.intercept_))


@to_step.register(OneVsRestClassifier)
def _one_against_rest(model: Any) -> Step:
    return join(*map(to_step, model.estimators_))


def _forest(trees: list[Any], values: list[np.ndarray]) -> Step:
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = [
        root
        + np.where(
            tree.children_left < 0,
            np.arange(tree.node_count),
            [tree.children_left, tree.children_right],
        ).T
        for root, tree in zip(roots, trees, strict=True)
    ]
    return step(
        "trees",
        roots=roots,
        feature=np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        children=np.concatenate(children).astype(np.int32),
        value=np.concatenate(values),
    )


@to_step.register(DecisionTreeClassifier)
def _tree(model: Any) -> Step:
    return _forest([model.tree_], [model.tree_.value[:, 0]])


@to_step.register(RandomForestClassifier)
def _random_forest(model: Any) -> Step:
    trees = [estimator.tree_ for estimator in model.estimators_]
    return _forest(trees, [tree.value[:, 0] / len(trees) for tree in trees])


@to_step.register(AdaBoostClassifier)
def _adaboost(model: Any) -> Step:
    classes = model.n_classes_
    trees = [estimator.tree_ for estimator in model.estimators_]
    votes = np.where(np.eye(classes), 1, -1 / (classes - 1)) / (classes - 1)
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    values = [
        w * votes[tree.value[:, 0].argmax(1)] for w, tree in zip(weights, trees, strict=False)
    ]
    return chain(_forest(trees, values), step("softmax"))


def booster_to_step(booster: Any, classes: int) -> Step:
    """A LightGBM booster with the binary or the multiclass objective."""
    feature: list[int] = []
    threshold: list[float] = []
    children: list[list[int]] = []
    value: list[np.ndarray] = []

    def add(node: dict[str, Any], output: int) -> int:
        index = len(feature)
        feature.append(node.get("split_feature", 0))
        threshold.append(node.get("threshold", 0.0))
        value.append(np.eye(classes)[output] * node.get("leaf_value", 0.0))
        children.append([index, index])
        if "left_child" in node:
            children[index] = [add(node["left_child"], output), add(node["right_child"], output)]
        return index

    roots = [
        add(tree["tree_structure"], 1 if classes == 2 else number % classes)
        for number, tree in enumerate(booster.dump_model()["tree_info"])
    ]
    arrays = {"feature": feature, "threshold": threshold, "children": children, "value": value}
    return chain(step("trees", roots=roots, **arrays), step("softmax"))
