"""Running a study's tasks with the executor that it names."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property

from lesionboard.errors import ParamsError
from lesionboard.members.network import prepare_network
from lesionboard.members.workspace import Workspace
from lesionboard.runtime import Progress, quietly
from lesionboard.study.params import Params
from lesionboard.tasks.cluster import cluster
from lesionboard.tasks.executor import Executor, Watcher, run_tasks
from lesionboard.tasks.processes import processes
from lesionboard.tasks.task import Task, with_needs


class Runner(ExitStack):
    """Workers start when they are first needed, and last until it is closed."""

    def __init__(self, work: Workspace, params: Params) -> None:
        super().__init__()
        self.work, self.params = work, params

    @cached_property
    def _local(self) -> Executor:
        return self.enter_context(processes(self.work, self.params.workers))

    @cached_property
    def _ray(self) -> Executor:
        return self.enter_context(cluster(self.work, self.params.workers))

    def run(
        self,
        goals: Sequence[Task],
        progress: Progress = quietly,
        watcher: Watcher | None = None,
        failures: dict[str, ParamsError] | None = None,
    ) -> None:
        # Fetch weights first, so that missing ones are reported early, and on this machine, so that
        # no other needs them.
        exports = [t for t in with_needs(goals, skip_done=True) if t.function is prepare_network]
        if self.params.executor == "local":
            run_tasks(goals, self._local, progress, exports, watcher, failures)
            return
        run_tasks(exports, self._local, quietly, (), watcher, failures)
        if with_needs(goals, skip_done=True):
            run_tasks(goals, self._ray, progress, (), watcher, failures)

    def try_all(self, goals: Sequence[Task]) -> dict[str, ParamsError]:
        """Gives the tasks whose settings could not work."""
        failures: dict[str, ParamsError] = {}
        self.run(goals, failures=failures)
        return failures
