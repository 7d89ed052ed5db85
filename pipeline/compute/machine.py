"""The cores and memory that this process may use, within its container's or service's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    # Past memory.high a process is not killed, but slowed to a crawl.
    limits = [
        *_limits("", "memory.max"),
        *_limits("", "memory.high"),
        *_limits("memory", "memory.limit_in_bytes"),
    ]
    return min([int(psutil.virtual_memory().total), *(limit for (limit,) in limits)])


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group above this process that sets a limit.

    Under cgroup v1 each controller has a tree of its own. The one tree of v2 has the empty name.
    """
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    groups = (line.split(":", 2) for line in lines)
    own = next((Path(path.lstrip("/")) for _, tree, path in groups if controller in tree.split(",")), Path())
    for group in (own, *own.parents):
        files = [_CGROUPS / controller / group / name for name in names]
        words = [word for file in files if file.exists() for word in file.read_text().split()]
        if words and words[0].isdigit():
            yield [int(word) for word in words]
