"""What a real measurement costs both services, against parsing it with `json.loads`."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime

import numpy as np

from benchmarks.cores import on_server_core
from benchmarks.data import data_folder, json_loads_us
from benchmarks.load.drive import Rounds, paired_ratio
from benchmarks.load.v2 import Encoding, decode
from benchmarks.load.workload import FreshRequests, Workload, measurement_request
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, TRANSFORMER_CALLERS, Report, Run, Target
from blocksight.core.schema import FEATURE_NAMES
from blocksight.planning.fresh import restamp

_CASES: list[tuple[Encoding, bool]] = [("gRPC", False), ("gRPC", True), ("binary", False), ("JSON", False)]
_LENGTH = 3


def measure(run: Run) -> Report:
    fresh = {encoding: FreshRequests(encoding, run.real_batches) for encoding, _ in _CASES}
    rounds = {case: Rounds() for case in _CASES}
    rows = [row for batch in run.real_batches for row in batch]
    loads_us = []
    with ExitStack() as running:
        services = {
            False: running.enter_context(run.both_services()),
            True: running.enter_context(run.both_services("--fingerprints", data_folder() / "fingerprints")),
        }
        workloads = {case: fresh[case[0]].to(services[case[1]][0].ports) for case in _CASES}
        for (_, fingerprints), workload in workloads.items():
            run.saturate(workload, services[fingerprints], TRANSFORMER_CALLERS)
        for _ in range(run.rounds):
            with on_server_core():
                loads_us.append(json_loads_us(rows))
            for case, workload in workloads.items():
                rounds[case].append(run.saturate(workload, services[case[1]], TRANSFORMER_CALLERS, _LENGTH))
        for workload in workloads.values():
            _check_real_work(workload, run.real_batches[0])

    baseline = statistics.median(loads_us)
    row_us = {case: each.cpu_us / FULL_BATCH for case, each in rounds.items()}
    lines = [
        [
            case[0],
            "on" if case[1] else "off",
            f"{row_us[case]:.0f}",
            f"{each.rows_a_second:,.0f}",
            *each.percentile_cells(),
            f"{each.rss_mb:.0f}",
            f"{each.generator_share:.0%}",
        ]
        for case, each in rounds.items()
    ]
    header = ["encoding", "fingerprints", "CPU a row, µs", "rows/s", "p50 ms", "p95 ms", "p99 ms"]
    summary = (
        f"{len(rows):,} real rows of {statistics.mean(map(len, rows)) / 1000:.0f} KB on average. "
        f"`json.loads` alone takes {baseline:.0f} µs a row."
    )
    plain, with_fingerprints = (
        paired_ratio(rounds["gRPC", fingerprints].each_cpu_us, loads_us) / FULL_BATCH
        for fingerprints in (False, True)
    )
    what = "Both services' CPU for a real row against `json.loads`, four gRPC callers"
    return Report(
        f"{summary}\n\n" + table([*header, "RSS of both, MB", "generator's core busy"], lines),
        [
            Target(what, "at most 1 time", f"{plain:.2f} times", plain <= 1),
            Target(
                "The same with fingerprints",
                "at most 1.25 times",
                f"{with_fingerprints:.2f} times",
                with_fingerprints <= 1.25,
            ),
        ],
    )


def _check_real_work(workload: Workload, batch: Sequence[bytes]) -> None:
    """Unreadable rows, or a history that records nothing, would be cheap."""
    today = datetime.now(UTC).date().isoformat().encode()
    rows = [restamp(row, b"check", today) for row in batch]
    request = measurement_request(workload.encoding, rows, ["verdict", "features"])
    outputs = decode(workload.encoding, workload.ask(request))
    if (outputs["verdict"].astype(str) == "error").mean() > 0.05:
        raise RuntimeError("the transformer could not read the rows")
    features = outputs["features"].reshape(len(rows), -1)
    if not np.any(features[:, FEATURE_NAMES.index("probe_asn_seen_before")] == 1):
        raise RuntimeError("history knows none of the networks that it was sent")
