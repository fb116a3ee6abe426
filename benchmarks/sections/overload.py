"""Each service, on each protocol, offered five times what it can answer."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cores import measuring
from benchmarks.forest import batches_of
from benchmarks.load.drive import Rounds, Sample, open_loop
from benchmarks.load.rest import RestConnection, request_head
from benchmarks.load.v2 import Encoding
from benchmarks.load.workload import FreshRequests, Workload, tensor_workload
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, PREDICTOR_CALLERS, TRANSFORMER_CALLERS, Report, Run, Target
from blocksight.planning.servers import Server

_FACTOR = 5
_ENCODINGS: tuple[Encoding, ...] = ("binary", "gRPC")
_RSS_LIMIT_MB = {"predictor": 256, "transformer": 512}
_PROBE_EVERY_SECONDS = 0.05


class Flood(NamedTuple):
    service: str
    encoding: Encoding
    capacity: float
    planned: int
    seconds: float
    sample: Sample
    liveness_p99_ms: float
    peak_rss_mb: float

    @property
    def goodput_kept(self) -> float:
        return len(self.sample.latencies) / self.sample.seconds / self.capacity

    @property
    def lost(self) -> int:
        """Failed, or never sent because every caller was still waiting."""
        return self.planned - len(self.sample.latencies) - len(self.sample.refusals)


def measure(run: Run) -> Report:
    floods = []
    # New processes each time, because a peak in memory cannot be unseen.
    for encoding in _ENCODINGS:
        with run.predictor() as predictor:
            workload = tensor_workload(predictor.ports, encoding, batches_of(FULL_BATCH))
            floods.append(_typical_flood(run, "predictor", workload, [predictor], PREDICTOR_CALLERS, 512))
    for encoding in _ENCODINGS:
        with run.both_services() as both:
            workload = FreshRequests(encoding, run.real_batches).to(both[0].ports)
            floods.append(_typical_flood(run, "transformer", workload, both, TRANSFORMER_CALLERS, 128))
    lines = [
        [
            each.service,
            each.encoding,
            f"{each.capacity:.1f}",
            f"{each.planned / each.seconds:,.0f}",
            len(each.sample.latencies),
            len(each.sample.refusals),
            f"{_p99_ms(each.sample.latencies):,.0f}",
            f"{_p99_ms(each.sample.refusals):,.0f}",
            f"{each.sample.generator_cpu / each.sample.seconds:.0%}",
        ]
        for each in floods
    ]
    header = ["", "encoding", "capacity, requests/s", "offered", "answered", "refused"]
    header += ["answer p99 ms", "refusal p99 ms", "generator's core busy"]
    failures = [
        f"First failure of the {each.service}, {each.encoding}: `{each.sample.failures[0]}`"
        for each in floods
        if each.sample.failures
    ]
    targets = [target for service in _RSS_LIMIT_MB for target in _targets(service, floods)]
    return Report("\n\n".join([table(header, lines), *failures]), targets)


def _typical_flood(
    run: Run, service: str, workload: Workload, servers: Sequence[Server], callers: int, flood_callers: int
) -> Flood:
    """Of three, the one with the median goodput, or one that lost a request; with the worst of the rest."""
    run.saturate(workload, servers, callers)
    floods = [_flood(run, service, workload, servers, callers, flood_callers) for _ in range(3)]
    median = sorted(floods, key=lambda each: each.goodput_kept)[1]
    return max([median, *floods], key=lambda each: each.lost)._replace(
        liveness_p99_ms=max(each.liveness_p99_ms for each in floods), peak_rss_mb=floods[-1].peak_rss_mb
    )


def _flood(
    run: Run, service: str, workload: Workload, servers: Sequence[Server], callers: int, flood_callers: int
) -> Flood:
    peaks = Rounds([run.saturate(workload, servers, callers, run.rounds)])
    rate, seconds = _FACTOR * peaks.requests_a_second, 3 * run.rounds * run.seconds
    over = threading.Event()
    with measuring(servers), ThreadPoolExecutor(1) as prober:
        probes = prober.submit(lambda: list(_probe_liveness(servers[0], over)))
        try:
            sample = open_loop(workload, servers, rate, seconds, flood_callers)
        finally:
            over.set()
    # The machine's speed drifts, so the flood is judged against the capacity on both sides of it.
    peaks.append(run.saturate(workload, servers, callers, run.rounds))
    return Flood(
        service,
        workload.encoding,
        peaks.requests_a_second,
        round(rate * seconds),
        seconds,
        sample,
        _p99_ms(probes.result()),
        _peak_rss_mb(servers[0]),
    )


def _probe_liveness(server: Server, over: threading.Event) -> Iterator[float]:
    """On a new connection each time, as a kubelet does. A probe that fails raises."""
    head = request_head("GET", "/v2/health/live", {})
    while not over.wait(_PROBE_EVERY_SECONDS):
        connection, started = RestConnection(server.ports.http), time.perf_counter()
        reply = connection.call(head, b"")
        yield time.perf_counter() - started
        connection.close()
        if reply.outcome != "answered":
            raise RuntimeError(f"the liveness probe was {reply.outcome}: {reply.body[:200]!r}")


def _peak_rss_mb(server: Server) -> float:
    """The kernel's high-water marks, which miss no spike between two samples."""
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in server.tree.processes())
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+) kB", statuses))) * 1024 / 1e6


def _p99_ms(seconds: Sequence[float]) -> float:
    return float(np.percentile(seconds, 99)) * 1000 if seconds else float("nan")


def _targets(service: str, every_flood: Sequence[Flood]) -> list[Target]:
    floods = [each for each in every_flood if each.service == service]
    limit = _RSS_LIMIT_MB[service]
    checks = [
        ("requests neither answered nor refused", "none", [(f"{f.lost}", f.lost == 0) for f in floods]),
        ("goodput kept", "80%", [(f"{f.goodput_kept:.0%}", f.goodput_kept >= 0.8) for f in floods]),
        (
            "liveness p99",
            "under 250 ms",
            [(f"{f.liveness_p99_ms:.0f} ms", f.liveness_p99_ms < 250) for f in floods],
        ),
        (
            "peak RSS",
            f"under {limit} MB",
            [(f"{f.peak_rss_mb:.0f} MB", f.peak_rss_mb < limit) for f in floods],
        ),
    ]
    return [
        Target(
            f"Overloaded {service}: {what}",
            goal,
            ", ".join(f"{text} ({each.encoding})" for (text, _), each in zip(figures, floods, strict=True)),
            all(met for _, met in figures),
        )
        for what, goal, figures in checks
    ]
