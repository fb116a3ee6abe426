"""Where new measurements come from: folders, or OONI's archive."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, Protocol
from urllib.parse import quote

import msgspec

from blocksight.analysis.watch.folders import FolderScanner
from blocksight.analysis.watch.record import Record
from blocksight.bulk.archive.bucket import ArchiveFile, Bucket
from blocksight.bulk.archive.layout import prefixes
from blocksight.bulk.archive.stream import classify_archive_files
from blocksight.bulk.events import Engine, RunStats
from blocksight.bulk.run import classify_sources
from blocksight.core.batches import batched
from blocksight.core.errors import UnavailableError
from blocksight.core.files.sources import find_sources
from blocksight.core.result import Result
from blocksight.core.results.write import without_output
from blocksight.core.selection import Selection
from blocksight_transformer.nettests import nettests

PAST_DAYS = 14

_BATCH_FILES = 200
_RETRY_SECONDS = 3600
_STALLED_HOURS = 6
_LATE, _VERY_LATE, _VERY_LATE_EVERY = timedelta(hours=6), timedelta(days=7), timedelta(hours=1)


class FileBatch(NamedTuple):
    """The results must be stored before the next batch is asked for: asking marks these files as read."""

    results: Generator[Result, None, None]
    stats: RunStats
    received: datetime | None = None
    """When OONI had them at the latest."""


class Input(Protocol):
    selection: Selection
    is_live: bool
    """It is known to bring current data, at a known pace. A folder can hold anything."""

    def batches(self, engine: Engine) -> Iterator[FileBatch]: ...

    def complete_until(self, time: datetime) -> datetime | None:
        """The latest moment up to `time` whose files should all have come. None if it has long stalled."""


class _Progress:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.read: dict[str, str] = dict(record.run("SELECT name, stamp FROM files"))
        self._damaged: dict[str, tuple[str, float]] = {}

    def is_read(self, name: str, stamp: str) -> bool:
        # State format 1 kept the stamps of a tar and its twin together.
        return stamp in self.read.get(name, "").split()

    def is_resting(self, name: str, stamp: str) -> bool:
        """A damaged file is tried again when it changes, each hour, and at each start."""
        tried, retry_at = self._damaged.get(name, ("", 0))
        return tried == stamp and time.monotonic() < retry_at

    def finish(self, stamps: dict[str, str], damaged: set[str]) -> None:
        whole = {name: stamp for name, stamp in stamps.items() if name not in damaged}
        with self._record.transaction():
            for name, stamp in whole.items():
                self._record.run("REPLACE INTO files VALUES (?, ?)", name, stamp)
        self.read |= whole
        self._damaged |= {name: (stamps[name], time.monotonic() + _RETRY_SECONDS) for name in damaged}

    def forget(self, names: Iterable[str]) -> None:
        with self._record.transaction():
            for name in names:
                self._record.run("DELETE FROM files WHERE name = ?", name)
                self.read.pop(name, None)
                self._damaged.pop(name, None)


class FolderInput:
    def __init__(
        self, paths: Sequence[str], selection: Selection, record: Record, quiet_seconds: float
    ) -> None:
        """A file waits until nothing has been written to it for `quiet_seconds`."""
        self.selection, self.is_live = selection, False
        self._paths = [os.path.abspath(path) for path in paths]
        self._scanner = FolderScanner(self._paths, str(record.folder))
        self._progress = _Progress(record)
        self._unread: dict[str, tuple[int, int]] = {}
        self._quiet_seconds = quiet_seconds
        # The first start takes all that is there, so that its summary is complete.
        self._waits = record.status().knows_the_past
        self._has_scanned = False

    def batches(self, engine: Engine) -> Iterator[FileBatch]:
        missing = [path for path in self._paths if not os.path.exists(path)]
        self._scan(forget=not missing)
        due = sorted(filter(self._is_due, self._unread))
        self._waits = True
        for batch in batched(find_sources(due), _BATCH_FILES):
            sources = [msgspec.structs.replace(each, required=each.path in self._paths) for each in batch]
            stats = RunStats()
            yield FileBatch(
                classify_sources(without_output(sources, None), engine, self.selection, stats), stats
            )
            stamps, damaged = dict[str, str](), set[str]()
            for source in sources:
                paths = tuple(each.path for each in (source, source.twin) if each)
                stamps |= {_key(path): _stamp(self._unread[path]) for path in paths}
                if any(each.source.startswith(paths) for each in stats.damage):
                    damaged.update(map(_key, paths))
            self._progress.finish(stamps, damaged)
        if missing:
            raise UnavailableError(f"{missing[0]} is gone")

    def complete_until(self, time: datetime) -> datetime:
        return time

    def _scan(self, forget: bool) -> None:
        changed, gone = self._scanner.scan()
        keys = {path: _key(path) for path in changed}
        self._unread = {
            path: stat
            for path, stat in (self._unread | changed).items()
            if not self._progress.is_read(keys.get(path) or _key(path), _stamp(stat))
        }
        for path in gone:
            self._unread.pop(path, None)
        is_first, self._has_scanned = not self._has_scanned, True
        if forget and is_first:
            self._progress.forget(self._progress.read.keys() - keys.values())
        elif forget and gone:
            self._progress.forget(map(_key, gone))

    def _is_due(self, path: str) -> bool:
        stat = self._unread[path]
        is_busy = self._waits and abs(time.time() - stat[1] / 1e9) < self._quiet_seconds
        return not is_busy and not self._progress.is_resting(_key(path), _stamp(stat))


def _key(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return f"file://{quote(os.fsencode(path))}"


def _stamp(stat: tuple[int, int]) -> str:
    return f"{stat[0]}@{stat[1]}"


class ArchiveInput:
    def __init__(self, bucket: Bucket, selection: Selection, record: Record) -> None:
        self.selection, self.is_live = selection, True
        self._bucket, self._record = bucket, record
        self._progress = _Progress(record)
        self._looked_far_back = datetime.min.replace(tzinfo=UTC)

    def batches(self, engine: Engine) -> Iterator[FileBatch]:
        selection, now = self.selection, datetime.now(UTC)
        request = " ".join([*sorted(selection.countries), *sorted(selection.tests), str(selection.since)])
        end = min(now, _midnight(selection.until or date.max))
        far = now - self._looked_far_back >= _VERY_LATE_EVERY
        start, listed = self._start(request, end, _VERY_LATE if far else _LATE), set[str]()
        while start < end:
            stop = min(_midnight(start.date() + timedelta(days=1)), end)
            tests = selection.tests or nettests()
            files = self._bucket.list_files(prefixes(selection.countries, tests, start, stop))
            listed |= {name for file in files for name in (file.url, _twin(file))}
            due: dict[datetime | None, list[ArchiveFile]] = defaultdict(list)
            for file in filter(self._is_due, files):
                due[_received(file)].append(file)
            for received, own in due.items():
                stats = RunStats()
                yield FileBatch(classify_archive_files(own, self._bucket, engine, stats), stats, received)
                self._progress.finish(
                    {file.url: f"{file.size}@{file.etag}" for file in own}, _damaged(own, stats)
                )
            start = stop
        if far:
            self._record.set_fact("archive_read_until", {request: end})
            self._progress.forget(self._progress.read.keys() - listed)
            self._looked_far_back = now

    def complete_until(self, time: datetime) -> datetime | None:
        """Any country's files show that the archive is at work, so a dark country is told from a fault."""
        hours = (time - timedelta(hours=back) for back in range(_STALLED_HOURS))
        return next((hour for hour in hours if self._bucket.has_files(f"raw/{hour:%Y%m%d/%H}/")), None)

    def _is_due(self, file: ArchiveFile) -> bool:
        url, stamp = file.url, f"{file.size}@{file.etag}"
        has_twin = _twin(file) != url and _twin(file) in self._progress.read
        return not (has_twin or self._progress.is_read(url, stamp) or self._progress.is_resting(url, stamp))

    def _start(self, request: str, end: datetime, lateness: timedelta) -> datetime:
        since = self.selection.since
        if read_until := self._record.fact("archive_read_until", dict[str, datetime], {}).get(request):
            return max(read_until - lateness, _midnight(since or date.min))
        return _midnight(since or end.date() - timedelta(days=PAST_DAYS))


def _damaged(files: list[ArchiveFile], stats: RunStats) -> set[str]:
    return {file.url for file in files for damage in stats.damage if damage.source.startswith(file.url)}


def _received(file: ArchiveFile) -> datetime | None:
    """The end of its folder's hour. A tar needs none, since its rows' ids say when they came."""
    hour = re.fullmatch(r"raw/(\d{8}/\d\d)/.*\.jsonl\.gz", file.key)
    return hour and datetime.strptime(hour[1], "%Y%m%d/%H").replace(tzinfo=UTC) + timedelta(hours=1)


def _twin(file: ArchiveFile) -> str:
    """The JSON Lines file with the same rows as a tar, which may have been read in its place."""
    return file.url.replace(".tar.gz", ".jsonl.gz")


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
