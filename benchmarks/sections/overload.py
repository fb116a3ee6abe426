"""Each service, on each protocol, under 1,000 callers and under five times what it can answer."""

import re
import resource
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from benchmarks.cores import measuring
from benchmarks.forest import batches_of
from benchmarks.load.connection import TIMEOUT_SECONDS
from benchmarks.load.drive import Rounds, Sample, crowd, open_loop
from benchmarks.load.rest import RestConnection, request_head
from benchmarks.load.v2 import Encoding
from benchmarks.load.workload import FreshRequests, Workload, tensor_workload
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, PREDICTOR_CALLERS, TRANSFORMER_CALLERS, Report, Run, Target
from blocksight.core.ports import LOOPBACK
from blocksight.planning.servers import Server

_FACTOR, _CROWD = 5, 1000
_FIVE_TIMES, _CROWDED = "five times capacity", "1,000 callers"
# A refusal can be held back for a second, and must not lower the rate that is offered.
_OPEN_LOOP_CALLERS = {"predictor": 2500, "transformer": 128}
_ENCODINGS: tuple[Encoding, ...] = ("binary", "gRPC")
_RSS_LIMIT_MB = {"predictor": 256, "transformer": 512}
_PROBE_EVERY_SECONDS = 0.05


class Flood(NamedTuple):
    service: str
    kind: str
    encoding: Encoding
    capacity: Rounds
    sample: Sample
    liveness_p99_ms: float
    peak_rss_mb: float

    def share(self, requests: int) -> float:
        return requests / self.sample.seconds / self.capacity.requests_a_second

    @property
    def goodput(self) -> float:
        return self.share(len(self.sample.latencies))

    @property
    def refusal_us(self) -> float:
        answering = len(self.sample.latencies) * self.capacity.cpu_us
        refusals = len(self.sample.refusals)
        return (self.sample.server_cpu * 1e6 - answering) / refusals if refusals else float("nan")


def measure(run: Run) -> Report:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    floods = []
    # New processes each time, because a peak in memory cannot be unseen.
    for encoding in _ENCODINGS:
        with run.predictor() as predictor:
            workload = tensor_workload(predictor.ports, encoding, batches_of(FULL_BATCH))
            floods += [
                _flood(run, "predictor", kind, workload, [predictor]) for kind in (_CROWDED, _FIVE_TIMES)
            ]
    single_rows = [[row] for row in run.real_batches[0]]
    for encoding in _ENCODINGS:
        with run.both_services() as both:
            for kind, batches in ((_CROWDED, single_rows), (_FIVE_TIMES, run.real_batches)):
                workload = FreshRequests(encoding, batches).to(both[0].ports)
                floods.append(_flood(run, "transformer", kind, workload, both))
    lines = [
        [
            each.service,
            each.kind,
            each.encoding,
            f"{each.capacity.requests_a_second:.1f}",
            f"{each.share(each.sample.requests):.1f}",
            f"{each.goodput:.0%}",
            f"{each.refusal_us:,.0f}",
            f"{_p99_ms(each.sample.latencies):,.0f}",
            f"{_p99_ms(each.sample.refusals):,.0f}",
            f"{each.liveness_p99_ms:,.0f}",
            f"{each.peak_rss_mb:.0f}",
            f"{each.sample.generator_cpu / each.sample.seconds:.0%}",
        ]
        for each in floods
    ]
    header = [
        "",
        "flood",
        "encoding",
        "capacity, requests/s",
        "sent, times that",
        "goodput",
        "CPU a refusal, µs",
    ]
    header += ["answer p99 ms", "refusal p99 ms", "liveness p99 ms", "peak RSS, MB", "generator's core busy"]
    failures = [
        f"First failure of the {each.service}, {each.encoding}: `{each.sample.failures[0]}`"
        for each in floods
        if each.sample.failures
    ]
    targets = [target for service in _RSS_LIMIT_MB for target in _targets(service, floods)]
    return Report("\n\n".join([table(header, lines), *failures]), targets)


def _flood(run: Run, service: str, kind: str, workload: Workload, servers: Sequence[Server]) -> Flood:
    callers = TRANSFORMER_CALLERS if (service, kind) == ("transformer", _FIVE_TIMES) else PREDICTOR_CALLERS
    run.saturate(workload, servers, callers)
    capacity = Rounds([run.saturate(workload, servers, callers, run.rounds / 2)])
    seconds, over = 3 * run.rounds * run.seconds, threading.Event()
    with measuring(servers), ThreadPoolExecutor(1) as prober:
        probes = prober.submit(lambda: list(_probe_liveness(servers[0], workload.encoding, over)))
        try:
            if kind == _CROWDED:
                sample = crowd(workload, servers, _CROWD, seconds)
            else:
                rate = _FACTOR * capacity.requests_a_second
                sample = open_loop(workload, servers, rate, seconds, _OPEN_LOOP_CALLERS[service])
        finally:
            over.set()
    # The machine's speed drifts, so the flood is judged against the capacity on both sides of it.
    capacity.append(run.saturate(workload, servers, callers, run.rounds / 2))
    liveness = _p99_ms(probes.result())
    return Flood(service, kind, workload.encoding, capacity, sample, liveness, _peak_rss_mb(servers[0]))


def _probe_liveness(server: Server, encoding: Encoding, over: threading.Event) -> Iterator[float]:
    """On the flooded port, with a new connection each time, like a kubelet. A probe that fails raises."""
    while not over.wait(_PROBE_EVERY_SECONDS):
        started = time.perf_counter()
        if encoding == "gRPC":
            with grpc.insecure_channel(f"{LOOPBACK}:{server.ports.grpc}") as channel:
                HealthStub(channel).Check(HealthCheckRequest(service="liveness"), TIMEOUT_SECONDS)
        else:
            with closing(RestConnection(server.ports.http)) as connection:
                reply = connection.call(request_head("GET", "/v2/health/live", {}), b"")
            if reply.outcome != "answered":
                raise RuntimeError(f"the liveness probe was {reply.outcome}: {reply.body[:200]!r}")
        yield time.perf_counter() - started


def _peak_rss_mb(server: Server) -> float:
    """The kernel's high-water marks, which miss no spike between two samples."""
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in server.tree.processes())
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+) kB", statuses))) * 1024 / 1e6


def _p99_ms(seconds: Sequence[float]) -> float:
    return float(np.percentile(seconds, 99)) * 1000 if seconds else float("nan")


def _targets(service: str, floods: Sequence[Flood]) -> Iterator[Target]:
    limit = _RSS_LIMIT_MB[service]
    largest = _CROWDED if service == "predictor" else _FIVE_TIMES
    checks: list[tuple[str, str, str, Callable[[Flood], tuple[str, bool]]]] = [
        (
            _CROWDED,
            "liveness p99",
            "under 1 s",
            lambda f: (f"{f.liveness_p99_ms:.0f} ms", f.liveness_p99_ms < 1000),
        ),
        (_FIVE_TIMES, "goodput", "80%", lambda f: (f"{f.goodput:.0%}", f.goodput >= 0.8)),
        (
            largest,
            "peak RSS",
            f"under {limit} MB",
            lambda f: (f"{f.peak_rss_mb:.0f} MB", f.peak_rss_mb < limit),
        ),
    ]
    for kind, what, goal, judge in checks:
        found = {
            each.encoding: judge(each) for each in floods if (each.service, each.kind) == (service, kind)
        }
        figure = ", ".join(f"{text} ({encoding})" for encoding, (text, _) in found.items())
        lost = any(each.sample.failures for each in floods if each.service == service)
        met = all(met for _, met in found.values()) and not lost
        yield Target(f"{service.capitalize()}, {kind}: {what}", goal, figure + ", with failures" * lost, met)
