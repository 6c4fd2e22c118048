"""Tasks: units of training, keyed by a fingerprint of all that they read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesionboard.spec import Spec, fingerprint
from lesionboard.versioning import outside_code


@dataclass(frozen=True, eq=False)
class Keyed:
    """A large argument with a precomputed fingerprint, so that each task need not hash it again."""

    key: str


@dataclass(frozen=True, eq=False)
class Task(Keyed):
    """Runs as `function(store, output_folder, *arguments)`, and is done once `folder` exists."""

    function: Callable[..., None]
    arguments: tuple[Any, ...]
    needs: tuple[Task, ...]
    folder: Path
    seconds: float  # of one core, estimated
    accelerated: bool  # whether it uses a GPU where there is one


def make_task(
    function: Callable[..., None],
    arguments: tuple[Any, ...],
    root: Path,
    code: str,
    seconds: float,
    accelerated: bool,
) -> Task:
    """A task among the arguments, also inside lists, is waited for and arrives as its folder."""
    needs: list[Task] = []

    def waited_for(task: Task) -> Path:
        needs.append(task)
        return task.folder

    name = f"{function.__module__}.{function.__name__}"
    modules = [function.__module__, *(type(a).__module__ for a in arguments if isinstance(a, Spec))]
    code += "".join(map(outside_code, modules))
    key = fingerprint(code, name, replaced(list(arguments), Keyed, lambda value: value.key))
    given = tuple(replaced(list(arguments), Task, waited_for))
    return Task(key, function, given, tuple(needs), root / key, seconds, accelerated)


def replaced[T](value: Any, kind: type[T], by: Callable[[T], Any]) -> Any:
    """A copy with `by` applied to each value of the given type, also inside lists."""
    if isinstance(value, list):
        return [replaced(item, kind, by) for item in value]
    return by(value) if isinstance(value, kind) else value


def with_needs(goals: Sequence[Task], *, skip_done: bool) -> list[Task]:
    """The goals and all their dependencies, in topological order."""
    ordered: dict[str, Task] = {}

    def visit(task: Task) -> None:
        if task.key not in ordered and not (skip_done and task.folder.exists()):
            for need in task.needs:
                visit(need)
            ordered[task.key] = task

    for goal in goals:
        visit(goal)
    return list(ordered.values())
