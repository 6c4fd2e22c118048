"""Messages and progress, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from lesionboard.runtime import Progress

LOG_EVERY_SECONDS = 30

# Users' text is never read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(what: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    started = logged = time.monotonic()
    columns = (
        bars.TextColumn(what),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(what, total=None)

        def update(done: float, total: float) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            now = time.monotonic()
            if not console.is_terminal and done and now - logged > LOG_EVERY_SECONDS:
                logged, left = now, (now - started) * (total - done) / done
                say(f"{what}: {done / total:.0%}, about {left / 60:.1f} min left")

        yield update
