"""Running a graph of tasks, on whatever can run one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from lesionboard.runtime import Progress
from lesionboard.tasks.task import Task, with_needs


class Executor(Protocol):
    slots: int  # tasks at a time

    def submit(self, task: Task) -> Future[None]:
        """Once the future is done, the task's folder and blobs are in the study."""

    def updates(self) -> Iterator[tuple[str, float]]:
        """Since the last call: a running task's key, and how much more of it is done."""


def run_tasks(
    goals: Sequence[Task], executor: Executor, progress: Progress, first: Sequence[Task] = ()
) -> None:
    """Run the unfinished tasks that the goals need. `first` tasks start before any other."""
    urgent = {task.key for task in first}
    waiting = _longest_first(with_needs(goals, skip_done=True))
    waiting.sort(key=lambda task: task.key not in urgent)
    seconds = {task.key: task.seconds for task in waiting}
    share_done = dict.fromkeys(seconds, 0.0)
    unfinished = set(seconds)
    running: dict[Future[None], Task] = {}
    while unfinished:
        ready = (t for t in list(waiting) if not any(need.key in unfinished for need in t.needs))
        while len(running) < executor.slots and (task := next(ready, None)):
            waiting.remove(task)
            running[executor.submit(task)] = task
        finished, _ = wait(running, 0.5, FIRST_COMPLETED)
        for key, fraction in executor.updates():
            share_done[key] = min(1, share_done[key] + fraction)
        for future in finished:
            future.result()
            key = running.pop(future).key
            unfinished.remove(key)
            share_done[key] = 1
        progress(sum(seconds[key] * share_done[key] for key in seconds), sum(seconds.values()))


def _longest_first(tasks: list[Task]) -> list[Task]:
    """Order tasks by critical path, longest first, so that cores finish together."""
    after = dict.fromkeys((task.key for task in tasks), 0.0)
    for task in reversed(tasks):
        after[task.key] += task.seconds
        for need in task.needs:
            after[need.key] = max(after.get(need.key, 0), after[task.key])
    return sorted(tasks, key=lambda task: -after[task.key])
