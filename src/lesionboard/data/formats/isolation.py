"""Running native decoders in a child process, since a damaged file can crash or hang them."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lesionboard.errors import DataError

MAX_SECONDS = 120

# Keyed by process, since a fork must not share its parent's children.
_idle: dict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)


def isolated[T](function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)`, in a child that is kept for the next call. Threads each get their own."""
    idle = _idle[os.getpid()]
    try:
        child = idle.pop()
    except IndexError:
        child = _start()
    if child.poll() is not None:  # killed while it was idle
        child = _start()
    assert child.stdin and child.stdout
    deadline = threading.Timer(MAX_SECONDS, child.kill)
    deadline.start()
    try:
        pickle.dump((function, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
        child.stdin.flush()
        result, error = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError) as failure:
        child.kill()
        child.wait()
        raise DataError("it is damaged, and stopped its decoder: export it again") from failure
    finally:
        deadline.cancel()
    idle.append(child)
    if error:
        raise error
    return result


def _start() -> subprocess.Popen[bytes]:
    # Inside an MLflow model, Lesionboard is on this process's path only.
    script = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import serve; serve()"
    package_folder = Path(sys.modules["lesionboard"].__path__[0]).parent
    return subprocess.Popen(
        [sys.executable, "-P", "-c", script, str(package_folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def serve() -> None:
    """The child's loop. It ends when the parent closes the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # decoders may print to standard output
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    try:
        return function(*arguments), None
    except DataError as error:
        return None, error
    except Exception as error:  # a library's own exception may not survive pickling
        return None, RuntimeError(str(error) or type(error).__name__)
