"""Running a graph of tasks, on whatever can run one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

from lesionboard.errors import ParamsError
from lesionboard.runtime import Progress
from lesionboard.tasks.running import Update
from lesionboard.tasks.task import Task, with_needs

BRIEF_SECONDS = 2


class Executor(Protocol):
    slots: int  # tasks at a time

    def submit(self, task: Task) -> Future[None]:
        """Once the future is done, the task's folder and blobs are in the study."""

    def updates(self) -> Iterator[tuple[str, Update]]:
        """Since the last call: a running task's key, and what it reported."""


class Watcher(Protocol):
    def started(self, task: Task) -> None: ...

    def reported(self, key: str, event: dict[str, Any], /) -> None: ...

    def finished(self, task: Task) -> None: ...


def run_tasks(
    goals: Sequence[Task],
    executor: Executor,
    progress: Progress,
    first: Sequence[Task] = (),
    watcher: Watcher | None = None,
    failures: dict[str, ParamsError] | None = None,
) -> None:
    """Run the unfinished tasks that the goals need. `first` tasks start before any other.

    With `failures`, a task whose settings cannot work is noted there, with those that need it.
    """
    urgent = {task.key for task in first}
    waiting = _longest_first(with_needs(goals, skip_done=True))
    # Brief tasks go early, so that a member ends soon after its features are there.
    waiting.sort(key=lambda task: (task.key not in urgent, task.seconds > BRIEF_SECONDS))
    seconds = {task.key: task.seconds for task in waiting}
    share_done = dict.fromkeys(seconds, 0.0)
    unfinished = set(seconds)
    running: dict[Future[None], Task] = {}
    while unfinished:
        ready = (t for t in list(waiting) if not any(need.key in unfinished for need in t.needs))
        while len(running) < executor.slots and (task := next(ready, None)):
            waiting.remove(task)
            if failures and (broken := [need.key for need in task.needs if need.key in failures]):
                failures[task.key] = failures[broken[0]]
                unfinished.remove(task.key)
                continue
            running[executor.submit(task)] = task
            if watcher:
                watcher.started(task)
        finished, _ = wait(running, 0.5, FIRST_COMPLETED)
        for key, update in executor.updates():
            if not isinstance(update, dict):
                share_done[key] = min(1, share_done[key] + update)
            elif watcher:
                watcher.reported(key, update)
        for future in finished:
            task = running.pop(future)
            unfinished.remove(task.key)
            share_done[task.key] = 1
            if failures is not None and isinstance(error := future.exception(), ParamsError):
                failures[task.key] = error
                continue
            future.result()
            if watcher:
                watcher.finished(task)
        progress(sum(seconds[key] * share_done[key] for key in seconds), sum(seconds.values()))


def _longest_first(tasks: list[Task]) -> list[Task]:
    """Order tasks by critical path, longest first, so that cores finish together."""
    after = dict.fromkeys((task.key for task in tasks), 0.0)
    for task in reversed(tasks):
        after[task.key] += task.seconds
        for need in task.needs:
            after[need.key] = max(after.get(need.key, 0), after[task.key])
    return sorted(tasks, key=lambda task: -after[task.key])
