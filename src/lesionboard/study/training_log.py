"""Training's events, as runs in the journal: a member's start, its epochs, its trials and its end."""

from dataclasses import dataclass
from typing import Any

from lesionboard.members.base import Fitted
from lesionboard.members.curves import epoch_metrics
from lesionboard.members.job import Fold, Job
from lesionboard.members.network import prepare_network
from lesionboard.members.search import Trial
from lesionboard.members.trained import Schedule, fingerprint_of
from lesionboard.planning.plan import Plan
from lesionboard.tasks.running import seconds_taken
from lesionboard.tasks.task import Task, with_needs
from lesionboard.tracking.journal import Event, Journal
from lesionboard.tracking.location import DESCRIPTION_TAG, TRAINED_TAG

TRIAL = (
    "One trial of this member's search for a fold. `inner_auc` is its mean over inner folds of that "
    "fold's training cases, so far."
)


@dataclass
class _Followed:
    """A member, or the finder."""

    name: str | None
    tasks: list[Task]
    unfinished: set[str]


class TrainingLog:
    """A member that needs no training gets no run here: the registration marks it as reused."""

    def __init__(self, journal: Journal | None, plan: Plan, repeat: int = 0) -> None:
        self.journal, self.plan = journal, plan
        self._suffix = f", repeat {repeat + 1}" if repeat else ""
        self._followed: list[_Followed] = []
        self._folds: dict[str, list[tuple[str, Job, Fold]]] = {}  # by the task that fits them
        self._started: set[str] = set()
        # A resumed run goes over old ground.
        earlier = journal.events() if journal else []
        self._ended = {event.run for event in earlier if event.what == "end"}
        self._points = {_point(event) for event in earlier if event.what == "metrics"}

    def follow(self, name: str | None, tasks: list[Task]) -> None:
        unfinished = {task.key for task in with_needs(tasks, skip_done=True)}
        self._followed.append(_Followed(name, tasks, unfinished))
        if not unfinished and self._key(name) in self._started:  # only its search was new
            self._end(self._followed[-1])

    def follow_member(self, name: str, schedule: Schedule, job: Job) -> None:
        pairs = [*zip(job.folds, schedule.by_fold, strict=True), (job.all_cases, schedule.final)]
        for fold, (first_bag, *_) in pairs:
            known = self._folds.setdefault(first_bag.key, [])
            if all(name != other for other, _, _ in known):
                known.append((name, job, fold))
        self.follow(name, schedule.tasks)

    def started(self, task: Task) -> None:
        # Every member's weights are fetched first, long before most of them start.
        if task.seconds and task.function is not prepare_network:
            for each in self._followed:
                if task.key in each.unfinished:
                    self.start(each.name)

    def reported(self, key: str, epoch: dict[str, Any]) -> None:
        for name, job, fold in self._folds.get(key, []):
            values = epoch_metrics(epoch["record"], epoch["watched"], job, fold)
            label = f"fold{fold.number + 1}" if len(fold.held) else "refit"
            metrics = {f"{label}_{metric}": value for metric, value in values.items()}
            self._write(Event("metrics", self._key(name), metrics=metrics, step=epoch["number"]))

    def finished(self, task: Task) -> None:
        if task.key in self._folds:  # a remote worker's last epochs may be yet to arrive
            fitted = Fitted.read(task.folder)
            for number, pair in enumerate(zip(fitted.history, fitted.watched, strict=False), 1):
                self.reported(task.key, {"number": number, "record": pair[0], "watched": pair[1]})
        for each in self._followed:
            if task.key in each.unfinished:
                each.unfinished.remove(task.key)
                if not each.unfinished:
                    self._end(each)

    def start(self, name: str | None) -> None:
        if (key := self._key(name)) in self._started:
            return
        self._started.add(key)
        self._ended.discard(key)
        trained = self.plan.members[name] if name else self.plan.finder
        assert trained is not None
        tags = {"kind": "member" if name else "finder", DESCRIPTION_TAG: f"{trained.describe()}."}
        params, title = trained.model_dump(mode="json"), (name or "finder") + self._suffix
        self._write(Event("start", key, title, tags=tags | {"reused": "false"}, params=params))

    def trial(self, name: str, trial: Trial) -> None:
        """As it starts, after each inner fold, and as it ends."""
        self.start(name)
        title = f"fold {trial.fold + 1}, trial {trial.number + 1}"
        key, state = f"{self._key(name)}, {title}", {"state": str(trial.state)}
        if trial.scores:
            score = {"inner_auc": trial.scores[-1]}
            self._write(Event("metrics", key, metrics=score, step=len(trial.scores)))
        elif trial.state == "running":
            tags = state | {"kind": "trial", DESCRIPTION_TAG: TRIAL}
            params = trial.values | {"fold": trial.fold + 1}
            self._write(Event("start", key, title, self._key(name), tags, params))
        if trial.state != "running":
            failed = trial.state == "failed"
            self._write(Event("end", key, tags=state, status="FAILED" if failed else "FINISHED"))

    def chose(self, name: str, fold: int, values: dict[str, Any]) -> None:
        if self._key(name) in self._started:
            self._write(Event("metrics", self._key(name), params={f"fold{fold + 1}": values}))

    def _end(self, each: _Followed) -> None:
        self.start(each.name)
        seconds = sum(map(seconds_taken, with_needs(each.tasks, skip_done=False)))
        tags = {TRAINED_TAG: fingerprint_of(each.tasks)}
        self._write(Event("end", self._key(each.name), tags=tags, metrics={"fit_seconds": seconds}))

    def _key(self, name: str | None) -> str:
        return (f"member {name}" if name else "finder") + self._suffix

    def _write(self, event: Event) -> None:
        known = event.what == "metrics" and _point(event) in self._points
        if self.journal and not known and event.run not in self._ended:
            self._points.add(_point(event))
            self.journal.write(event)


def _point(event: Event) -> tuple[Any, ...]:
    return event.what, event.run, event.step, *event.metrics, *event.params
