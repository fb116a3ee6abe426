"""Keeps the report page of a watcher's latest results."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import pyarrow.parquet

from blocksight.analysis.database import open_results
from blocksight.analysis.report.contents import build_report
from blocksight.analysis.report.make import write_report
from blocksight.analysis.watch.record import Record
from blocksight.analysis.watch.store import ResultStore
from blocksight.core.files.sources import Source
from blocksight.core.times import in_utc

# A report costs what it covers, and a round should cost what is new. So it covers only so much. A large one
# is written again only after an event, after many new results, or an hour later.
_MOST_ROWS, _FEW_ROWS, _MANY_NEW_ROWS, _STALE_SECONDS = 100_000, 20_000, 5_000, 3600
_REST = 5


class _Written(msgspec.Struct):
    news: str = ""
    revision: int = 0
    stored: int = 0
    covered: int = 0
    at: float = 0


class ReportPage:
    def __init__(self, path: Path, store: ResultStore, record: Record, labels: Sequence[Path]) -> None:
        self._path, self._store, self._record, self._labels = path, store, record, labels
        self._rests_until = 0.0

    def refresh(self) -> None:
        """After each writing it rests for some times as long, so that it never takes most of the time."""
        record, began = self._record, time.monotonic()
        news = f"{[each.number for each in record.events(1)]} {record.fact('settings', str, '')}"
        now = _Written(news, record.revision(), record.fact("stored", int, 0), at=time.time())
        if began < self._rests_until or not self._is_due(record.fact("report", _Written, _Written()), now):
            return
        try:
            sources, now.covered = _latest(self._store.sources())
            if sources:
                with open_results(sources, labels=self._labels, is_slice=True) as database:
                    [(first,)] = database.rows("SELECT min(time) FROM context")
                    incidents = record.incidents(since=first and in_utc(first))
                    report = build_report(database, incidents=incidents, command="blocksight watch")
                    write_report(report, [self._path])
                record.set_fact("report", now)
        finally:
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)

    def _is_due(self, before: _Written, now: _Written) -> bool:
        if now.news != before.news or now.stored - before.stored >= _MANY_NEW_ROWS or not self._path.exists():
            return True
        has_changed = (now.revision, now.stored) != (before.revision, before.stored)
        return has_changed and (before.covered < _FEW_ROWS or now.at - before.at > _STALE_SECONDS)


def _latest(sources: list[Source]) -> tuple[list[Source], int]:
    chosen: list[Source] = []
    rows = 0
    while sources and rows < _MOST_ROWS:
        chosen.insert(0, sources.pop())
        with open(chosen[0].path, "rb") as stream:
            rows += pyarrow.parquet.read_metadata(stream).num_rows
    return chosen, rows
