"""Whether ten times the rows, or bodies ten times as large, take no more than eleven times as long."""

import json
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.data import data_folder
from benchmarks.forest import batches_of
from benchmarks.load.drive import Rounds, paired_ratio
from benchmarks.load.workload import FreshRequests, Workload, tensor_workload
from benchmarks.markdown import table
from benchmarks.run import FULL_BATCH, Report, Run, Target
from blocksight.planning.servers import Server

_FEW_ROWS = FULL_BATCH // 10
_BODY_CHARACTERS = 100_000


class Case(NamedTuple):
    what: str
    servers: Sequence[Server]
    small: Workload
    large: Workload


def measure(run: Run) -> Report:
    with (
        run.predictor() as predictor,
        run.both_services("--fingerprints", data_folder() / "fingerprints") as both,
    ):

        def tensors(rows: int) -> Workload:
            return tensor_workload(predictor.ports, "gRPC", batches_of(rows))

        def measurements(*batches: Sequence[bytes]) -> Workload:
            return FreshRequests("gRPC", batches).to(both[0].ports)

        full = run.real_batches[0]
        with_pages = [row for row in full if _pages(json.loads(row))][-_FEW_ROWS:]
        cases = [
            Case("Predictor, 1,000 rows to 10,000", [predictor], tensors(1000), tensors(10_000)),
            Case(
                "Both services, 20 rows to 200",
                both,
                measurements(*(full[start::10] for start in range(10))),
                measurements(full),
            ),
            Case(
                "Both services, 20 rows, pages of 100 KB to 1 MB",
                both,
                measurements([_resized(row, _BODY_CHARACTERS) for row in with_pages]),
                measurements([_resized(row, 10 * _BODY_CHARACTERS) for row in with_pages]),
            ),
        ]
        lines, targets = [], []
        for what, servers, *workloads in cases:
            small, large = Rounds(), Rounds()
            for _ in range(run.rounds + 1):
                small.append(run.saturate(workloads[0], servers, callers=1))
                large.append(run.saturate(workloads[1], servers, callers=1))
            del small[0], large[0]  # The first round warms up.
            ratio = paired_ratio(small.each_rate, large.each_rate)
            cpu_ms = [f"{each.cpu_us / 1000:.1f}" for each in (small, large)]
            lines.append([what, f"{_mean_ms(small):.1f}", f"{_mean_ms(large):.1f}", *cpu_ms])
            targets.append(Target(what, "at most 11 times as long", f"{ratio:.1f} times", ratio <= 11))
    return Report(table(["", "small, ms", "large, ms", "small, CPU ms", "large, CPU ms"], lines), targets)


def _mean_ms(rounds: Rounds) -> float:
    return statistics.median(statistics.mean(each.latencies) for each in rounds) * 1000


def _pages(measurement: dict[str, dict[str, list[dict[str, dict[str, object]]]]]) -> list[dict[str, object]]:
    responses = [request.get("response") or {} for request in measurement["test_keys"].get("requests") or []]
    return [response for response in responses if isinstance(response.get("body"), str) and response["body"]]


def _resized(row: bytes, characters: int) -> bytes:
    """Repeat the last page's own text, so that it is as hard to scan at any size."""
    measurement = json.loads(row)
    page = _pages(measurement)[0]
    text = str(page["body"])[:_BODY_CHARACTERS]
    page["body"] = (text * (characters // len(text) + 1))[:characters]
    return json.dumps(measurement).encode()
