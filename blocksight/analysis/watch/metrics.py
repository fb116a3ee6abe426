"""What a watcher tells Prometheus."""

import time
from collections import Counter
from datetime import datetime
from typing import get_args

import prometheus_client as prometheus

from blocksight.analysis.incidents.incident import IncidentState
from blocksight.analysis.watch.record import Record
from blocksight.core.errors import InvalidInputError

STEPS = ("read", "detect", "save", "deliver", "publish")


class WatchMetrics:
    def __init__(self) -> None:
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        self.results = self._counter("results", "New results stored.", "verdict")
        self.files = self._counter("files", "Files read.")
        self.damaged_files = self._counter("damaged_files", "Files that were cut short or corrupt.")
        self.failures = self._counter("failures", "Steps that failed, and will be tried again.", "step")
        self._age = self._gauge("newest_row_age_seconds", "Time since the newest measurement; NaN if none.")
        self._incidents = self._gauge("incidents", "Incidents known.", "state")
        self._undelivered = self._gauge("undelivered_events", "Events that some destination still lacks.")
        self._round = self._gauge("last_round_timestamp_seconds", "When the watcher last finished a round.")
        self._newest: datetime | None = None
        self._age.set_function(
            lambda: time.time() - self._newest.timestamp() if self._newest else float("nan")
        )
        for step in STEPS:
            self.failures.labels(step)

    def serve(self, host: str, port: int) -> None:
        try:
            prometheus.start_http_server(port, host, self._registry)
        except OSError as error:
            raise InvalidInputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None

    def end_round(self, record: Record) -> None:
        self._newest = max(filter(None, record.status().newest.values()), default=None)
        states = Counter(incident.state for incident in record.outlines() if incident.triage != "dismissed")
        for state in get_args(IncidentState):
            self._incidents.labels(state).set(states[state])
        self._undelivered.set(record.run("SELECT count(*) FROM events WHERE stage = 'due'")[0][0])
        self._round.set_to_current_time()

    def _counter(self, name: str, text: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(f"blocksight_watch_{name}", text, labels, registry=self._registry)

    def _gauge(self, name: str, text: str, *labels: str) -> prometheus.Gauge:
        return prometheus.Gauge(f"blocksight_watch_{name}", text, labels, registry=self._registry)
