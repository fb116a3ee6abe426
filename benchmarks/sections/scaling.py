"""The predictor on two cores against one."""

import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.cores import on_server_core
from benchmarks.forest import RuntimeAlone, batches_of
from benchmarks.load.drive import Rounds, paired_ratio
from benchmarks.load.v2 import Encoding
from benchmarks.load.workload import tensor_workload
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, PREDICTOR_CALLERS, Report, Run, Target
from blocksight.planning.servers import Server

_ENCODINGS: tuple[Encoding, ...] = ("binary", "gRPC")


class Pair(NamedTuple):
    one: Rounds
    two: Rounds
    bare_gains: list[float]
    """What the second core gave ONNX Runtime alone, in each round."""

    @property
    def gain(self) -> float:
        return paired_ratio(self.two.each_rate, self.one.each_rate)


def measure(run: Run) -> Report:
    with run.predictor(threads=1) as one, run.predictor(threads=2) as two:
        predictor = _compare(run, [one, two])

    lines = [
        [
            encoding,
            cores,
            f"{each.rows_a_second:,.0f}",
            f"{each.cpu_us / FULL_BATCH:.1f}",
            f"{each.rss_mb:.0f}",
            f"{each.generator_share:.0%}",
            _spread(pair.bare_gains) if cores == 2 else "",
        ]
        for encoding, pair in predictor.items()
        for cores, each in enumerate((pair.one, pair.two), 1)
    ]
    header = ["encoding", "cores", "rows/s", "CPU a row, µs", "RSS, MB", "generator, of a core"]
    header.append("the machine's own gain")
    targets = [
        Target(
            f"Predictor rows/s, 2 threads against 1, {encoding}",
            "1.7 times, under 256 MB",
            f"{pair.gain:.2f} times, {pair.two.rss_mb:.0f} MB",
            pair.gain >= 1.7 and pair.two.rss_mb < 256,
        )
        for encoding, pair in predictor.items()
    ]
    return Report(table(header, lines), targets)


def _compare(run: Run, one_and_two: Sequence[Server]) -> Mapping[Encoding, Pair]:
    batches = batches_of(FULL_BATCH)
    pairs = {encoding: Pair(Rounds(), Rounds(), []) for encoding in _ENCODINGS}
    alone = RuntimeAlone(run.forest)
    for measured in [False] + [True] * run.rounds:
        for encoding, pair in pairs.items():
            for cores, (server, rounds) in enumerate(zip(one_and_two, (pair.one, pair.two), strict=True), 1):
                workload = tensor_workload(server.ports, encoding, batches)
                sample = run.saturate(workload, [server], PREDICTOR_CALLERS, 2.5 if measured else 1, cores)
                if measured:
                    rounds.append(sample)
            if measured:
                pair.bare_gains.append(_bare_rate(alone, 2, run.seconds) / _bare_rate(alone, 1, run.seconds))
    return pairs


def _bare_rate(alone: RuntimeAlone, cores: int, seconds: float) -> float:
    batches = batches_of(FULL_BATCH)

    def rate_on(core: int) -> float:
        with on_server_core(core):
            return 1 / alone.cpu_us(batches, seconds)

    with ThreadPoolExecutor(cores) as threads:
        return sum(threads.map(rate_on, range(cores)))


def _spread(gains: Sequence[float]) -> str:
    return f"{statistics.median(gains):.2f} ({min(gains):.2f} to {max(gains):.2f})"
