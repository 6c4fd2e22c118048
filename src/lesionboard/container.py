"""The processor time and memory that a container or a batch job allows this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def cpu_limit() -> float:
    """In cores; infinite if there is none."""
    pairs = [*_settings("", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    quotas = (int(quota) / int(period) for quota, period in pairs if quota.isdecimal())
    return min(quotas, default=math.inf)


def memory_limit() -> float:
    """In bytes; infinite if there is none."""
    limits = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    return min((int(limit) for (limit,) in limits if limit.isdecimal()), default=math.inf)


def _settings(controller: str, *files: str) -> Iterator[list[str]]:
    """The words of these files in the process's control group and each one above it.

    Version 2 of control groups has one tree, whose `controller` has no name.
    """
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError):  # a container sees only its own part of the tree
                    texts = [(GROUPS / controller / group / file).read_text() for file in files]
                    yield " ".join(texts).split()
