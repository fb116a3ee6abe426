"""How many CPUs this process can really use."""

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
