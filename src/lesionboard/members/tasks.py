"""Tasks: units of training, keyed by a fingerprint of all that they read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionboard.data.ingest import ScanCache
from lesionboard.networks.costs import Sizes
from lesionboard.portable.blobs import Blobs
from lesionboard.spec import fingerprint


@dataclass(frozen=True)
class Workspace:
    trained: Path  # results that are kept and versioned
    cache: Path  # results that can be made again at any time
    weights_dir: str | None = None

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.trained / "blobs")

    @property
    def scans(self) -> ScanCache:
        return ScanCache(self.cache / "scans")

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.cache / "sizes")


@dataclass(frozen=True, eq=False)
class Keyed:
    """An argument too large to fingerprint again for every task that takes it."""

    key: str


@dataclass(frozen=True, eq=False)
class Task(Keyed):
    """Runs as `function(workspace, output_folder, *arguments)`, and is done once `folder` exists."""

    function: Callable[..., None]
    arguments: tuple[Any, ...]
    needs: tuple["Task", ...]
    folder: Path
    seconds: float  # of one core, estimated


def make_task(
    function: Callable[..., None], arguments: tuple[Any, ...], root: Path, code: str, seconds: float
) -> Task:
    """A task among the arguments, also inside lists, is waited for and arrives as its folder."""
    needs: list[Task] = []

    def replace(value: Any, by: Callable[[Keyed], Any]) -> Any:
        if isinstance(value, list):
            return [replace(item, by) for item in value]
        return by(value) if isinstance(value, Keyed) else value

    def as_given(value: Keyed) -> Any:
        if not isinstance(value, Task):
            return value
        needs.append(value)
        return value.folder

    name = f"{function.__module__}.{function.__name__}"
    key = fingerprint(code, name, replace(list(arguments), lambda value: value.key))
    given = tuple(replace(list(arguments), as_given))
    return Task(key, function, given, tuple(needs), root / key, seconds)


def with_needs(goals: list[Task], *, skip_done: bool) -> list[Task]:
    """The goals and all that they need, each after its needs."""
    ordered: dict[str, Task] = {}

    def visit(task: Task) -> None:
        if task.key not in ordered and not (skip_done and task.folder.exists()):
            for need in task.needs:
                visit(need)
            ordered[task.key] = task

    for goal in goals:
        visit(goal)
    return list(ordered.values())
