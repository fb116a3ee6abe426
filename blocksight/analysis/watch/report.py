"""Keeps the report page of a watcher's latest results."""

import time
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet

from blocksight.analysis.database import open_results
from blocksight.analysis.report.contents import build_report
from blocksight.analysis.report.make import write_report
from blocksight.analysis.watch.record import Record
from blocksight.analysis.watch.store import ResultStore
from blocksight.core.files.sources import Source

# A report costs what it covers, and a round must not grow with the store.
REPORT_ROWS = 100_000

_REST = 5


class ReportPage:
    def __init__(self, path: Path, store: ResultStore, record: Record, labels: Sequence[Path]) -> None:
        self._path, self._store, self._record, self._labels = path, store, record, labels
        self._rests_until = 0.0

    def refresh(self) -> None:
        """After each writing it rests for some times as long, so that it never takes most of the time."""
        if (began := time.monotonic()) < self._rests_until:
            return
        stamp = [self._record.revision(), self._record.fact("examinations", int, 0)]
        if stamp == self._record.fact("report", list[int], []) and self._path.exists():
            return
        try:
            if sources := _latest(self._store.sources()):
                incidents = self._record.incidents()
                with open_results(sources, labels=self._labels) as database:
                    report = build_report(database, incidents=incidents, command="blocksight watch")
                    write_report(report, [self._path])
                self._record.set_fact("report", stamp)
        finally:
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)


def _latest(sources: list[Source]) -> list[Source]:
    chosen, rows = [], 0
    for source in sorted(sources, key=lambda each: "undated" not in each.name)[::-1]:
        if rows >= REPORT_ROWS:
            break
        chosen.append(source)
        with open(source.path, "rb") as stream:
            rows += pyarrow.parquet.read_metadata(stream).num_rows
    return chosen[::-1]
