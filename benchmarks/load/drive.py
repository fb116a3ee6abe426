"""Closed and open loops, and what they measure."""

import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from benchmarks.load.connection import Reply
from benchmarks.load.workload import Workload
from blocksight.planning.servers import Server

MAX_REQUESTS = 500_000


@dataclass
class Sample:
    rows: int
    latencies: list[float] = field(default_factory=list)
    """Seconds, for each answered request."""
    refusals: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    seconds: float = 0
    server_cpu: float = 0
    generator_cpu: float = 0
    rss_bytes: int = 0

    @property
    def requests(self) -> int:
        return len(self.latencies) + len(self.refusals) + len(self.failures)

    def all_answered(self) -> "Sample":
        if self.failures or self.refusals or not self.latencies:
            cause = self.failures[0] if self.failures else "refused"
            raise RuntimeError(f"{len(self.latencies)} of {self.requests} requests were answered: {cause}")
        return self


class Rounds(list[Sample]):
    """Rates are medians of the rounds; percentiles are of all their requests together."""

    @property
    def each_cpu_us(self) -> list[float]:
        return [each.server_cpu / len(each.latencies) * 1e6 for each in self]

    @property
    def each_rate(self) -> list[float]:
        return [len(each.latencies) / each.seconds for each in self]

    @property
    def cpu_us(self) -> float:
        return statistics.median(self.each_cpu_us)

    @property
    def requests_a_second(self) -> float:
        return statistics.median(self.each_rate)

    @property
    def rows_a_second(self) -> float:
        return self.requests_a_second * self[0].rows

    @property
    def generator_share(self) -> float:
        """Of one core."""
        return statistics.median(each.generator_cpu / each.seconds for each in self)

    @property
    def rss_mb(self) -> float:
        return max(each.rss_bytes for each in self) / 1e6

    def percentile_ms(self, percent: float) -> float:
        return float(np.percentile(np.concatenate([each.latencies for each in self]), percent)) * 1000

    def percentile_cells(self) -> list[str]:
        return [f"{self.percentile_ms(percent):.1f}" for percent in (50, 95, 99)]


def paired_ratio(these: Sequence[float], those: Sequence[float]) -> float:
    """Round by round, because a machine's speed drifts between rounds more than within one."""
    return statistics.median(this / that for this, that in zip(these, those, strict=True))


def closed_loop(workload: Workload, servers: Sequence[Server], callers: int, seconds: float) -> Sample:
    """Each caller sends its next request as soon as it has an answer. Every request must be answered."""
    return crowd(workload, servers, callers, seconds).all_answered()


def crowd(workload: Workload, servers: Sequence[Server], callers: int, seconds: float) -> Sample:
    """A closed loop whose callers come straight back after a refusal too."""
    return _drive(workload, servers, callers, itertools.repeat(None, MAX_REQUESTS), seconds)


def open_loop(
    workload: Workload, servers: Sequence[Server], rate: float, seconds: float, callers: int, seed: int = 0
) -> Sample:
    """Poisson arrivals. Latency counts from when a request was due, so a late generator hides nothing."""
    count = min(max(1, round(rate * seconds)), MAX_REQUESTS)
    due = np.sort(np.random.default_rng(seed).uniform(0, seconds, count)).tolist()
    return _drive(workload, servers, min(callers, count), iter(due), 2 * seconds + 1)


def _drive(
    workload: Workload,
    servers: Sequence[Server],
    callers: int,
    schedule: Iterator[float | None],
    give_up_after: float,
) -> Sample:
    sample = Sample(workload.rows)
    connections = [workload.connect() for _ in range(callers)]
    started = server_cpu = generator_cpu = 0.0

    def start_clocks() -> None:
        nonlocal started, server_cpu, generator_cpu
        server_cpu = sum(server.tree.cpu_seconds() for server in servers)
        generator_cpu, started = time.process_time(), time.perf_counter()

    barrier = threading.Barrier(callers, start_clocks)

    def keep_calling(call: Callable[..., Reply], close: Callable[[], None]) -> None:
        barrier.wait(60)
        for offset in schedule:
            now = time.perf_counter()
            due = now if offset is None else started + offset
            if due > now:
                time.sleep(due - now)
            try:
                reply = call(*workload.next_request())
            except OSError as error:
                close()
                reply = Reply("failed", repr(error).encode())
            now = time.perf_counter()
            if reply.outcome == "failed":
                sample.failures.append(repr(reply.body[:200])[2:-1])
            else:
                (sample.latencies if reply.outcome == "answered" else sample.refusals).append(now - due)
            sample.seconds = max(sample.seconds, now - started)
            if now > started + give_up_after:
                return

    try:
        for connection in connections:
            connection.open()
        with ThreadPoolExecutor(callers) as pool:
            for caller in [pool.submit(keep_calling, each.call, each.close) for each in connections]:
                caller.result()
        sample.generator_cpu = time.process_time() - generator_cpu
        sample.server_cpu = sum(server.tree.cpu_seconds() for server in servers) - server_cpu
        sample.rss_bytes = sum(server.tree.rss_bytes() for server in servers)
    finally:
        for connection in connections:
            connection.close()
    return sample
