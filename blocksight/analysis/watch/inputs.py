"""Where new measurements come from: folders, or OONI's archive."""

import os
import time
from collections.abc import Generator, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Protocol

from blocksight.analysis.watch.state import Ledger, StateFolder
from blocksight.bulk.archive.bucket import Bucket
from blocksight.bulk.archive.layout import prefixes
from blocksight.bulk.archive.stream import classify_archive_files
from blocksight.bulk.events import Engine
from blocksight.bulk.run import RunStats, classify_sources
from blocksight.core.batches import batched
from blocksight.core.errors import UnavailableError
from blocksight.core.files.sources import Source, find_sources
from blocksight.core.result import Result
from blocksight.core.results.write import without_output
from blocksight.core.selection import Selection

PAST_DAYS = 14

_BATCH_FILES = 200
_RETRY_SECONDS = 3600
_LATE, _VERY_LATE, _VERY_LATE_EVERY = timedelta(hours=6), timedelta(days=7), timedelta(hours=1)


class FileBatch(NamedTuple):
    """The results must be stored before the next batch is asked for: asking marks these files as read."""

    results: Generator[Result, None, None]
    stats: RunStats


class Input(Protocol):
    def batches(self, engine: Engine) -> Iterator[FileBatch]: ...


class _Progress:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._damaged: dict[str, tuple[str, float]] = {}

    def is_due(self, name: str, stamp: str) -> bool:
        """A damaged file is tried again when it changes, each hour, and at each start."""
        tried, retry_at = self._damaged.get(name, ("", 0))
        return self._ledger.files.get(name) != stamp and (tried != stamp or time.monotonic() >= retry_at)

    def finish(self, name: str, stamp: str, damaged: bool) -> None:
        if damaged:
            self._damaged[name] = stamp, time.monotonic() + _RETRY_SECONDS
        else:
            self._ledger.files[name] = stamp

    def forget_all_but(self, names: set[str]) -> None:
        self._ledger.files = {name: stamp for name, stamp in self._ledger.files.items() if name in names}
        self._damaged = {name: retry for name, retry in self._damaged.items() if name in names}


class FolderInput:
    def __init__(
        self, paths: Sequence[str], selection: Selection, state: StateFolder, quiet_seconds: float
    ) -> None:
        """A file waits until nothing has been written to it for `quiet_seconds`."""
        self._paths = [os.path.abspath(path) for path in paths]
        self._own = os.path.realpath(state.folder) + os.sep
        self._selection = selection
        self._progress = _Progress(state.ledger)
        self._ledger = state.ledger
        self._quiet_seconds = quiet_seconds

    def batches(self, engine: Engine) -> Iterator[FileBatch]:
        missing = [path for path in self._paths if not os.path.exists(path)]
        sources = find_sources(path for path in self._paths if path not in missing)
        due = [(source, stamp) for source in sources if (stamp := self._stamp_if_due(source))]
        for batch in batched(due, _BATCH_FILES):
            stats, chosen = RunStats(), without_output([source for source, _ in batch], None)
            yield FileBatch(classify_sources(chosen, engine, self._selection, stats), stats)
            for source, stamp in batch:
                names = tuple(each.name for each in (source, source.twin) if each)
                damaged = any(damage.source.startswith(names) for damage in stats.damage)
                self._progress.finish(_key(source), stamp, damaged)
        if missing:
            raise UnavailableError(f"{missing[0]} is gone")
        self._progress.forget_all_but(set(map(_key, sources)))

    def _stamp_if_due(self, source: Source) -> str | None:
        try:
            files = [os.stat(each.path) for each in (source, source.twin) if each]
        except OSError:
            return None
        stamp = " ".join(f"{file.st_size}@{file.st_mtime_ns}" for file in files)
        # The first start takes all that is there, so that its summary is complete.
        busy = self._ledger.knows_the_past and any(
            abs(time.time() - file.st_mtime) < self._quiet_seconds for file in files
        )
        if busy or not self._progress.is_due(_key(source), stamp):
            return None
        return None if os.path.realpath(source.path).startswith(self._own) else stamp


def _key(source: Source) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return Path(source.path).as_uri()


class ArchiveInput:
    def __init__(self, bucket: Bucket, selection: Selection, ledger: Ledger) -> None:
        self._bucket = bucket
        self._selection = selection
        self._ledger = ledger
        self._progress = _Progress(ledger)
        self._request = " ".join(
            [*sorted(selection.countries), *sorted(selection.tests), str(selection.since)]
        )
        self._looked_far_back = datetime.min.replace(tzinfo=UTC)

    def batches(self, engine: Engine) -> Iterator[FileBatch]:
        selection, now = self._selection, datetime.now(UTC)
        end = min(now, _midnight(selection.until or date.max))
        far = now - self._looked_far_back >= _VERY_LATE_EVERY
        start, listed = self._start(end, _VERY_LATE if far else _LATE), set[str]()
        while start < end:
            stop = min(_midnight(start.date() + timedelta(days=1)), end)
            files = self._bucket.list_files(prefixes(selection.countries, selection.tests, start, stop))
            listed |= {file.url for file in files}
            if due := [file for file in files if self._progress.is_due(file.url, f"{file.size}@{file.etag}")]:
                stats = RunStats()
                yield FileBatch(classify_archive_files(due, self._bucket, engine, stats), stats)
                for file in due:
                    damaged = any(damage.source.startswith(file.url) for damage in stats.damage)
                    self._progress.finish(file.url, f"{file.size}@{file.etag}", damaged)
            start = stop
        if far:
            self._ledger.archive_read_until = {self._request: end}
            self._progress.forget_all_but(listed)
            self._looked_far_back = now

    def _start(self, end: datetime, lateness: timedelta) -> datetime:
        since = self._selection.since
        if read_until := self._ledger.archive_read_until.get(self._request):
            return max(read_until - lateness, _midnight(since or date.min))
        return _midnight(since or end.date() - timedelta(days=PAST_DAYS))


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
