"""Latency and throughput by batch size, in the form that Voidly publishes for its own classifier."""

from benchmarks.forest import batches_of
from benchmarks.load.drive import Rounds
from benchmarks.load.workload import tensor_workload
from benchmarks.markdown import table
from benchmarks.run import PREDICTOR_CALLERS, Report, Run

_VOIDLY_P99_MS = {1: 1.2, 50: 14.2, 100: 28.1, 200: 49.8}


def measure(run: Run) -> Report:
    lone = {rows: Rounds() for rows in _VOIDLY_P99_MS}
    busy = {rows: Rounds() for rows in _VOIDLY_P99_MS}
    with run.predictor() as server:
        workloads = {rows: tensor_workload(server.ports, "binary", batches_of(rows)) for rows in lone}
        run.saturate(workloads[1], [server], PREDICTOR_CALLERS)
        for _ in range(run.rounds):
            for rows, workload in workloads.items():
                lone[rows].append(run.saturate(workload, [server], callers=1))
                busy[rows].append(run.saturate(workload, [server], PREDICTOR_CALLERS))
    lines = [
        [rows, *lone[rows].percentile_cells(), f"{busy[rows].rows_a_second:,.0f}", published]
        for rows, published in _VOIDLY_P99_MS.items()
    ]
    return Report(table(["batch size", "p50 ms", "p95 ms", "p99 ms", "rows/s", "Voidly's p99 ms"], lines))
