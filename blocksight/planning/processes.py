"""What a process and all its descendants use."""

import sys
import time
from contextlib import suppress

import psutil


class ProcessTree:
    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)

    def processes(self) -> list[psutil.Process]:
        try:
            return [self._root, *self._root.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def cpu_seconds(self) -> float:
        """User and system time so far, with that of children that have ended."""
        total = 0.0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess, OSError):
                times = process.cpu_times()
                own = _cpu_clock(process.pid) if sys.platform == "linux" else times.user + times.system
                total += own + times.children_user + times.children_system
        return total

    def rss_bytes(self) -> int:
        """The sum over the processes, so pages that they share count once for each."""
        total = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total


def _cpu_clock(pid: int) -> float:
    # /proc counts in ticks of 10 ms. This is the id that clock_getcpuclockid(3) gives: nanoseconds.
    return time.clock_gettime(~pid << 3 | 2)
