"""The predictor's latency at a fixed rate, beside Triton's, with arrivals that do not wait for answers."""

from contextlib import ExitStack

from benchmarks.cores import measuring, park
from benchmarks.forest import batches_of
from benchmarks.load.drive import Rounds, open_loop
from benchmarks.load.v2 import ENCODINGS, Encoding
from benchmarks.load.workload import tensor_workload
from benchmarks.markdown import table
from benchmarks.peers.commands import PEERS
from benchmarks.peers.start import start_peer
from benchmarks.run import FULL_BATCH, OURS, PREDICTOR_CALLERS, Report, Run, Target
from blocksight.core.schema import MODEL_NAME

# Voidly's published design scores 68,000 rows a second on four cores.
_ROWS_A_SECOND = 17_000
_TARGET_MS = 50
_CALLERS = 128
# Long beside the time that a queue takes to build, so that starting empty hides no tail.
_LENGTH = 5
_TRITON = PEERS["triton"]


def measure(run: Run) -> Report:
    batches = batches_of(FULL_BATCH)
    rate, seconds = _ROWS_A_SECOND / FULL_BATCH, _LENGTH * run.seconds
    points: dict[tuple[Encoding, str], Rounds] = {}
    with ExitStack() as running:
        servers = {OURS: (running.enter_context(run.predictor()), MODEL_NAME)}
        if "triton" in run.peers:
            triton = running.enter_context(start_peer("triton", run.forest))
            servers[_TRITON.title] = (triton, _TRITON.models[0])
        park([server for server, _ in servers.values()])
        for encoding in ENCODINGS:
            for seed in range(run.rounds):
                for name, (server, model) in servers.items():
                    workload = tensor_workload(server.ports, encoding, batches, model)
                    if not seed:
                        run.saturate(workload, [server], PREDICTOR_CALLERS)
                    with measuring([server]):
                        sample = open_loop(workload, [server], rate, seconds, _CALLERS, seed)
                    points.setdefault((encoding, name), Rounds()).append(sample.all_answered())
    lines = [[*cell, *rounds.percentile_cells(), _busy(rounds)] for cell, rounds in points.items()]
    return Report(
        table(["encoding", "server", "p50 ms", "p95 ms", "p99 ms", "core busy"], lines),
        [_target(each, points[each, OURS], points.get((each, _TRITON.title))) for each in ENCODINGS],
    )


def _busy(rounds: Rounds) -> str:
    return f"{sum(each.server_cpu for each in rounds) / sum(each.seconds for each in rounds):.0%}"


def _target(encoding: Encoding, ours: Rounds, triton: Rounds | None) -> Target:
    p99 = ours.percentile_ms(99)
    beside = f"; Triton {triton.percentile_ms(99):.0f} ms" if triton else ""
    return Target(
        f"Predictor's p99 for 200 rows at {_ROWS_A_SECOND:,} rows a second, {encoding}",
        f"under {_TARGET_MS} ms",
        f"{p99:.0f} ms{beside}",
        p99 < _TARGET_MS,
    )
