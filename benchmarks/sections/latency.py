"""The predictor's latency as load nears its capacity, with arrivals that do not wait for answers."""

import io
import statistics
from collections.abc import Mapping

from benchmarks.cores import measuring
from benchmarks.forest import batches_of
from benchmarks.load.drive import Rounds, open_loop
from benchmarks.load.v2 import ENCODINGS, Encoding
from benchmarks.load.workload import Workload, tensor_workload
from benchmarks.run import FULL_BATCH, PREDICTOR_CALLERS, Report, Run, Target
from blocksight.planning.servers import Server, service

_TARGET_LOAD, _TARGET_MS = 0.7, 50
_LOADS = (0.2, 0.4, 0.55, _TARGET_LOAD, 0.8, 0.9)
_CALLERS = 128
_PLOT = "latency.svg"


def measure(run: Run) -> Report:
    batches = batches_of(FULL_BATCH)
    curves: dict[Encoding, dict[float, Rounds]] = {}
    with service("predictor", "--threads", 1) as server:
        for encoding in ENCODINGS:
            workload = tensor_workload(server.ports, encoding, batches)
            curves[encoding] = {load: _point(run, server, workload, load) for load in _LOADS}
    targets = [_target("bundled model", encoding, curve[_TARGET_LOAD]) for encoding, curve in curves.items()]
    with run.predictor() as server:
        for encoding in ENCODINGS:
            point = _point(run, server, tensor_workload(server.ports, encoding, batches), _TARGET_LOAD)
            targets.append(_target("300 trees", encoding, point))
    image = f"![The predictor's p50 and p99 latency against load, for JSON, binary and gRPC]({_PLOT})"
    return Report(image, targets, {_PLOT: _plot(curves)})


def _point(run: Run, server: Server, workload: Workload, load: float) -> Rounds:
    """Capacity is measured before each round, because a shared machine's speed drifts within seconds."""
    rounds = Rounds()
    for seed in range(run.rounds if load == _TARGET_LOAD else 1):
        capacity = Rounds([run.saturate(workload, [server], PREDICTOR_CALLERS)]).requests_a_second
        with measuring([server]):
            # Long beside the time that a queue takes to build, so that starting empty hides no tail.
            sample = open_loop(workload, [server], load * capacity, 3 * run.seconds, _CALLERS, seed)
        rounds.append(sample.all_answered())
    return rounds


def _target(model: str, encoding: Encoding, point: Rounds) -> Target:
    busiest = max(each.server_cpu / each.seconds for each in point)
    p99 = point.percentile_ms(99)
    typical = statistics.median(Rounds([each]).percentile_ms(99) for each in point)
    return Target(
        f"Predictor p99, 200 rows, at 70% of capacity, {model}, {encoding}",
        f"under {_TARGET_MS} ms",
        f"{p99:.1f} ms ({typical:.1f} in the median round) at {point.requests_a_second:.0f} requests/s; "
        f"up to {busiest:.0%} busy",
        p99 < _TARGET_MS,
    )


def _plot(curves: Mapping[Encoding, Mapping[float, Rounds]]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for (encoding, curve), colour in zip(curves.items(), ("#D55E00", "#0072B2", "#009E73"), strict=True):
        for percent, style in ((99, "o-"), (50, ".--")):
            milliseconds = [curve[load].percentile_ms(percent) for load in _LOADS]
            axes.plot(_LOADS, milliseconds, style, color=colour, label=f"{encoding} p{percent}")
    axes.plot(_TARGET_LOAD, _TARGET_MS, "k_", markersize=24, label="p99 target")
    axes.set(
        title="The predictor on one core with the bundled model, 200 rows a request",
        xlabel="load, as a share of capacity",
        ylabel="latency from when a request was due, ms",
        yscale="log",
    )
    low, high = axes.get_ylim()
    axes.set_yticks(
        [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000) if low <= tick <= high]
    )
    axes.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": _PLOT}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
