"""Stacking under LightGBM, tuned by Optuna and stopped early on the log loss."""

from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import clone

from lesionboard.ensemble.combiners.base import Combiner
from lesionboard.ensemble.weights import run_optuna
from lesionboard.inference.steps.step import Step
from lesionboard.learners.convert import booster_to_step
from lesionboard.learners.folds import assign_folds

MAX_ROUNDS = 1000
PATIENCE = 50
INNER_FOLDS = 5


class LightGBMStacking(Combiner):
    """With `parameters`, as `tuned` sets them, there is no search."""

    def __init__(
        self,
        stacking_trials: int = 8,
        parameters: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.stacking_trials = stacking_trials
        self.parameters = parameters
        self.random_state = random_state

    def tuned(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        def stopping_loss(trial: Any) -> float:
            trial.suggest_int("num_leaves", 2, 8)
            trial.suggest_float("learning_rate", 0.08, 0.3, log=True)
            trial.suggest_float("feature_fraction", 0.1, 0.6)
            trial.suggest_float("lambda_l2", 0.1, 30, log=True)
            booster = self._train(probabilities, labels, groups, trial.params)
            return next(iter(booster.best_score["valid_0"].values()))

        study = run_optuna(stopping_loss, self.stacking_trials, self.random_state, "minimize")
        history = {"trials": [trial.value for trial in study.trials]}
        return clone(self).set_params(parameters=study.best_params | history)

    def _fit(self, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Step:
        parameters = dict(
            self.parameters or self.tuned(probabilities, labels, groups).parameters or {}
        )
        self.trials_ = parameters.pop("trials", [])
        booster = self._train(probabilities, labels, groups, parameters)
        return booster_to_step(booster, probabilities.shape[2])

    def _train(
        self,
        probabilities: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        parameters: dict[str, Any],
    ) -> lightgbm.Booster:
        classes = probabilities.shape[2]
        task = (
            {"objective": "multiclass", "num_class": classes}
            if classes > 2
            else {"objective": "binary"}
        )
        fixed = {
            "seed": self.random_state,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "max_bin": 31,
            "min_data_in_leaf": min(20, max(2, len(labels) // 10)),
            "verbosity": -1,
        }
        x, stops = (
            probabilities.reshape(len(labels), -1),
            assign_folds(labels, groups, INNER_FOLDS) == 1,
        )
        return lightgbm.train(
            parameters | task | fixed,
            lightgbm.Dataset(x[~stops], labels[~stops]),
            MAX_ROUNDS,
            valid_sets=[lightgbm.Dataset(x[stops], labels[stops])],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
