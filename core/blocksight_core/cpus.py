"""How many CPUs this process can really use, and how its threads share them."""

import math
import os
from contextlib import suppress
from pathlib import Path

# cgroup v2 keeps the quota and its period in one file, v1 in two.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs it may run on, or its container's quota rounded up if that is less."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No such cgroup, or a quota of "max".
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                return min(cpus, math.ceil(quota / period))
    return cpus


def wake_without_preempting() -> None:
    """Let a running thread end its time slice before one that wakes takes its CPU. New threads inherit this.

    On a busy core, each arriving packet would otherwise interrupt the work in hand and empty its caches.
    """
    with suppress(AttributeError, OSError):  # Not Linux, or a sandbox that forbids it.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
