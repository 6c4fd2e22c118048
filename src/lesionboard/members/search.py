"""Tuning a member with Optuna. Each fold has its own search, on inner folds of its training cases.

So no held-out case has a say in the settings that predict it, however many trials there are.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from lesionboard.blobs import NAME
from lesionboard.errors import ParamsError
from lesionboard.learners.folds import assign_folds
from lesionboard.members.base import Fitted, Member
from lesionboard.members.curves import plain_scores
from lesionboard.members.job import Fold, Job
from lesionboard.members.search_space import Range
from lesionboard.spec import fingerprint
from lesionboard.tasks.task import Task, with_needs

INNER_FOLDS = 3
RANDOM_TRIALS = 8  # before the sampler learns from the scores
UNPRUNED_TRIALS = 2


@dataclass
class Trial:
    fold: int
    number: int
    values: dict[str, Any]
    scores: list[float] = field(default_factory=list)  # the mean AUC, after each inner fold
    state: Literal["running", "complete", "pruned", "failed"] = "running"


@dataclass
class Search:
    """A seeded search, whose tasks are cached, so running it again resumes it."""

    name: str
    member: Member
    job: Job
    build: Callable[[dict[str, Any]], Member]  # the member with a trial's values, ready to train
    run: Callable[[Sequence[Task]], Mapping[str, ParamsError]]  # gives the tasks that failed
    report: Callable[[Trial], None]
    errors: list[ParamsError] = field(default_factory=list)

    def best_values(self, folds: Sequence[Fold]) -> dict[int, dict[str, Any]]:
        """The folds' searches go in step, so that their tasks run side by side."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        studies, trials = [self._new_study() for _ in folds], list[Trial]()
        for number in range(self.member.trials):
            asked = [study.ask() for study in studies]
            batch = [
                Trial(fold.number, number, self._suggested(each))
                for fold, each in zip(folds, asked, strict=True)
            ]
            self._try(batch, folds, asked)
            for study, each, trial in zip(studies, asked, batch, strict=True):
                if trial.state == "complete":
                    study.tell(each, trial.scores[-1])
                else:
                    name = "PRUNED" if trial.state == "pruned" else "FAIL"
                    study.tell(each, state=optuna.trial.TrialState[name])
            trials += batch
        best = {}
        for fold in folds:
            complete = [t for t in trials if t.fold == fold.number and t.state == "complete"]
            if not complete:
                raise ParamsError(f"Every trial of {self.name} failed. The first: {self.errors[0]}")
            best[fold.number] = max(complete, key=lambda trial: trial.scores[-1]).values
        return best

    def _new_study(self) -> Any:
        import optuna

        # One seed for all folds: their first trials are then alike, and share their features.
        seed = (self.job.seed + self.member.seed) % 2**32
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS),
        )
        own: dict[str, Any] = {}
        for key, values in self.member.search.items():
            value = _value_of(self.member, key)
            if not isinstance(values, Range):
                own |= {key: values.index(value)} if value in values else {}
            elif isinstance(value, int | float) and values.low <= value <= values.high:
                own[key] = value
        study.enqueue_trial(own)  # the member's own settings are the ones to beat
        return study

    def _suggested(self, trial: Any) -> dict[str, Any]:
        chosen = {}
        for key, values in self.member.search.items():
            if not isinstance(values, Range):
                chosen[key] = values[trial.suggest_categorical(key, list(range(len(values))))]
            elif isinstance(_value_of(self.member.with_values({key: values.low}), key), int):
                chosen[key] = trial.suggest_int(
                    key, int(values.low), int(values.high), log=values.log
                )
            else:
                chosen[key] = trial.suggest_float(key, values.low, values.high, log=values.log)
        return chosen

    def _try(self, batch: list[Trial], folds: Sequence[Fold], asked: list[Any]) -> None:
        for trial in batch:
            self.report(trial)
        for step in range(INNER_FOLDS):
            running = [
                each for each in zip(batch, folds, asked, strict=True) if each[0].state == "running"
            ]
            inner = [self._inner(fold, step) for _, fold, _ in running]
            bags = [self._tasks(each[0], fold) for each, fold in zip(running, inner, strict=True)]
            new = [task for tasks in bags for task in tasks if not task.folder.exists()]
            failed = self.run(new)
            self.errors += failed.values()
            for (trial, _, asking), fold, tasks in zip(running, inner, bags, strict=True):
                if not tasks or any(task.key in failed for task in tasks):
                    trial.state = "failed"
                else:
                    self._score(trial, fold, tasks)
                    asking.report(trial.scores[-1], step)
                    if step == INNER_FOLDS - 1:
                        trial.state = "complete"
                    elif asking.should_prune():
                        trial.state = "pruned"
                self.report(trial)
            self._discard_weights([task for task in new if task.key not in failed])

    def _inner(self, fold: Fold, step: int) -> Fold:
        held = assign_folds(fold.labels, fold.groups, INNER_FOLDS) == step
        return replace(
            fold,
            key=fingerprint(fold.key, self.name, step),
            training=fold.training[~held],
            labels=fold.labels[~held],
            groups=fold.groups[~held],
            repeats=fold.repeats[~held],
            held=fold.training[held],
            held_cases=[self.job.cases[index] for index in fold.training[held]],
        )

    def _tasks(self, trial: Trial, fold: Fold) -> list[Task]:
        try:
            member = self.build(trial.values)
            return [member.fit(self.job.without_folds(), fold, bag) for bag in range(member.bags)]
        except (ParamsError, ValueError) as error:  # values that do not go together
            self.errors.append(ParamsError(" ".join(str(error).split())[:200]))
            return []

    def _score(self, trial: Trial, fold: Fold, bags: list[Task]) -> None:
        """By AUC, since the ensemble is calibrated afterwards."""
        shares = np.mean([Fitted.read(task.folder).held_out for task in bags], axis=0)
        auc = plain_scores(self.job.all_cases.labels[fold.held], shares).get("auc", 0.5)
        count = len(trial.scores)
        trial.scores.append((auc + count * trial.scores[-1]) / (count + 1) if count else auc)

    def _discard_weights(self, fitted: list[Task]) -> None:
        """Only a trial's scores are needed again. What it was built from may serve the next."""
        needs = with_needs([need for task in fitted for need in task.needs], skip_done=False)
        shared = "".join(p.read_text("utf-8") for n in needs for p in n.folder.glob("source.json"))
        for task in fitted:
            for name in re.findall(NAME, Fitted.read(task.folder).replica.model_dump_json()):
                if name not in shared:
                    (self.job.work.blobs.folder / name).unlink(missing_ok=True)


def _value_of(member: Member, key: str) -> Any:
    value: Any = member.model_dump(mode="json")
    for part in key.split("."):
        value = (value or {}).get(part)
    return value
