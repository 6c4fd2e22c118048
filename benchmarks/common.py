"""Shared by the benchmarks. Run each from the repository's root, with nothing else running."""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))  # for its builders


def timed(function, repeats=1):
    """The best of `repeats` times in seconds, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def measured(*words):
    """A command's seconds, and its peak memory in MB."""
    from builders import environment

    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, words)), env=environment(), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024
