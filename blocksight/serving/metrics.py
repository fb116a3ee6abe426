"""The Prometheus metrics that the servers and the queue worker have in common."""

from collections import Counter as Tally
from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from blocksight.core.result import Result, Verdict

_ROWS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000)

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """One component's registry. Each name starts with `blocksight_`, and has the label `component`."""

    def __init__(self, component: str) -> None:
        self.component = component
        self.registry = CollectorRegistry()
        self.from_child: Callable[[], bytes] | None = None
        """Fetches another process's series, to be shown after these. It may block."""
        ProcessCollector(registry=self.registry)
        self.rows = self.counter("rows", "Rows answered.")
        self.batch_rows = self.histogram_family("batch_rows", "Rows scored together.", _ROWS).labels(
            component
        )

    def counter_family(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(f"blocksight_{name}", help, ("component", *labels), registry=self.registry)

    def gauge_family(self, name: str, help: str, *labels: str) -> Gauge:
        return Gauge(f"blocksight_{name}", help, ("component", *labels), registry=self.registry)

    def histogram_family(self, name: str, help: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(
            f"blocksight_{name}", help, ("component", *labels), registry=self.registry, buckets=buckets
        )

    def counter(self, name: str, help: str) -> Counter:
        return self.counter_family(name, help).labels(self.component)

    def counters(self, name: str, help: str, label: str, values: Iterable[str]) -> dict[str, Counter]:
        """A counter for each value. All start at 0, or Prometheus would miss their first increase."""
        family = self.counter_family(name, help, label)
        return {value: family.labels(self.component, value) for value in values}

    def gauge(self, name: str, help: str, read: Callable[[], float]) -> None:
        self.gauge_family(name, help).labels(self.component).set_function(read)


class VerdictMetrics:
    """The series of a component that turns measurements into results."""

    def __init__(self, metrics: Metrics) -> None:
        self.history_failures = metrics.counter("history_failures", "Batches scored without history.")
        self._verdicts = metrics.counters("verdicts", "Rows by verdict.", "verdict", get_args(Verdict))
        self._component = metrics.component
        self._by_model = metrics.counter_family(
            "model_verdicts", "Rows by model and verdict.", "model_version", "verdict"
        )

    def start(self, model_version: str) -> None:
        """Begin a model's series at 0, or Prometheus would miss their first increase."""
        for verdict in self._verdicts:
            self._by_model.labels(self._component, model_version, verdict)

    def count(self, results: Iterable[Result]) -> None:
        for (version, verdict), rows in Tally((each.model_version, each.verdict) for each in results).items():
            self._verdicts[verdict].inc(rows)
            self._by_model.labels(self._component, version, verdict).inc(rows)
