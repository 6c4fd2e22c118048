"""Where tasks keep their results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lesionboard.blobs import Blobs


@dataclass(frozen=True)
class TaskStore:
    trained: Path  # results that are kept and versioned
    cache: Path  # results that can be made again at any time
    # On a remote worker, this calls a function with the store on the study's machine.
    call_home: Callable[..., Any] | None = field(default=None, kw_only=True)

    def on_driver[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(store, *arguments)`, on the machine that holds the study."""
        if self.call_home:
            return self.call_home(function, *arguments)
        return function(self, *arguments)

    @property
    def blobs(self) -> Blobs:
        folder = self.trained / "blobs"
        return _FetchingBlobs(folder, self) if self.call_home else Blobs(folder)

    def unfinished(self, out: Path) -> Path:
        """The folder for the checkpoints of the task that writes `out`."""
        return self.cache / "unfinished" / out.name


@dataclass(frozen=True)
class _FetchingBlobs(Blobs):
    store: TaskStore

    def get(self, name: str) -> bytes:
        own = (self.folder / name).exists()
        return super().get(name) if own else self.store.on_driver(_blob, name)


def _blob(store: TaskStore, name: str) -> bytes:
    return store.blobs.get(name)
