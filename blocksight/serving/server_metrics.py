"""The Prometheus metrics of the two servers. No label takes its value from a request."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from prometheus_client.core import HistogramMetricFamily, Metric

from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix
from blocksight.serving import outcomes
from blocksight.serving.metrics import Metrics

_PROTOCOLS = ("rest", "grpc")
_SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SCORES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_COUNTED_AT_ONCE = 4000
_STATUS_COLUMN = FEATURE_NAMES.index(STATUS_FEATURE)


class ServerMetrics(Metrics):
    def __init__(self, component: str, stages: Sequence[str]) -> None:
        super().__init__(component)
        self._uncounted: dict[str, list[tuple[FeatureMatrix, NDArray[np.float32]]]] = {}
        self._uncounted_rows = 0
        self.registry.register(self)  # Before the series that `collect` brings up to date.
        requests = self.counter_family("requests", "Inference requests.", "protocol", "outcome")
        self.requests = {
            (protocol, outcome): requests.labels(component, protocol, outcome.name)
            for protocol, outcome in product(_PROTOCOLS, outcomes.ALL)
        }
        seconds = self.histogram_family(
            "request_seconds", "Time to a successful reply.", _SECONDS, "protocol"
        )
        self.request_seconds = {protocol: seconds.labels(component, protocol) for protocol in _PROTOCOLS}
        seconds = self.histogram_family("stage_seconds", "Time in each stage.", _SECONDS, "stage")
        self.stage_seconds = {
            stage: seconds.labels(component, stage) for stage in ("decode", *stages, "encode")
        }
        self._model_info = self.gauge_family("model_info", "The model in use.", "version")
        self._missing = self.counters(
            "feature_missing", "Scored rows without the feature.", "feature", FEATURE_NAMES
        )
        self._scores = BatchHistogram(self, "score", "The probability of blocking.", _SCORES)
        self._scores.start()
        self._model_scores = BatchHistogram(
            self, "model_score", "The probability of blocking, by model.", _SCORES, "model_version"
        )

    def set_model_version(self, version: str) -> None:
        self._model_info.clear()
        self._model_info.labels(self.component, version).set(1)
        self._model_scores.start(version)

    def scored(self, features: FeatureMatrix, probabilities: NDArray[np.float32], version: str) -> None:
        """Count rows in the drift metrics: many at a time, since NumPy's cost is nearly all in the call."""
        self._uncounted.setdefault(version, []).append((features, probabilities))
        self._uncounted_rows += max(len(features), 1)
        if self._uncounted_rows >= _COUNTED_AT_ONCE:
            self.collect()

    def collect(self) -> list[Metric]:
        uncounted, self._uncounted, self._uncounted_rows = self._uncounted, {}, 0
        for version, batches in uncounted.items():
            features, probabilities = map(np.concatenate, zip(*batches, strict=True))
            self._count(features, probabilities, version)
        return []

    def _count(self, features: FeatureMatrix, probabilities: NDArray[np.float32], version: str) -> None:
        self._scores.observe_all(probabilities[:, 1])
        self._model_scores.observe_all(probabilities[:, 1], version)
        missing = np.isnan(features)
        missing[:, _STATUS_COLUMN] = features[:, _STATUS_COLUMN] == 0
        for counter, rows in zip(self._missing.values(), missing.sum(axis=0).tolist(), strict=True):
            if rows:
                counter.inc(rows)


class BatchHistogram:
    """A collector that takes a batch at once. `Histogram.observe` on each row adds a tenth to its cost."""

    def __init__(self, metrics: Metrics, name: str, help: str, bounds: Sequence[float], *labels: str) -> None:
        self._name, self._help = f"blocksight_{name}", help
        self._component, self._labels = metrics.component, labels
        self._bounds = np.array(bounds)
        self._counts: dict[tuple[str, ...], NDArray[np.int64]] = {}
        self._sums: dict[tuple[str, ...], float] = {}
        metrics.registry.register(self)

    def start(self, *labels: str) -> None:
        """Begin a series at 0, or Prometheus would miss its first increase."""
        if labels not in self._counts:
            self._sums[labels], self._counts[labels] = 0, np.zeros(len(self._bounds) + 1, np.int64)

    def observe_all(self, values: NDArray[np.float32], *labels: str) -> None:
        self.start(*labels)
        self._counts[labels] += np.bincount(
            self._bounds.searchsorted(values), minlength=len(self._bounds) + 1
        )
        self._sums[labels] += float(values.sum(dtype=np.float64))

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._help, labels=["component", *self._labels])
        bounds = [*map(str, self._bounds.tolist()), "+Inf"]
        for labels, counts in list(self._counts.items()):
            buckets = list(zip(bounds, counts.cumsum().tolist(), strict=True))
            family.add_metric([self._component, *labels], buckets, self._sums[labels])
        yield family
