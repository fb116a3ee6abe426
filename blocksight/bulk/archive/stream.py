"""Streams the archive's files through an engine."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from blocksight.bulk.archive.bucket import BUCKET, ArchiveFile, Bucket
from blocksight.bulk.archive.checkpoints import Checkpoints
from blocksight.bulk.archive.downloads import Downloads
from blocksight.bulk.archive.kept import KeptFiles
from blocksight.bulk.archive.layout import Overlap, prefixes
from blocksight.bulk.events import Engine, Event, FileEnd
from blocksight.bulk.run import RunStats, conclude
from blocksight.core.errors import InvalidInputError
from blocksight.core.result import Result
from blocksight.core.selection import Selection

logger = logging.getLogger(__name__)


def archive_results(
    selection: Selection, endpoint: str | None, engine: Engine, stats: RunStats, keep: Path | None = None
) -> Generator[Result, None, None]:
    """The selected results of a span of days. An interrupted run resumes."""
    if not selection.countries or selection.since is None:
        raise InvalidInputError("reading the archive needs a country and the first day")
    countries, since, until = sorted(selection.countries), selection.since, selection.until
    checkpoints = Checkpoints(
        f"{endpoint} {countries} {sorted(selection.tests)} {since} {until} {engine.stamp}"
    )
    with closing(Bucket(endpoint)) as bucket:
        kept = None if keep is None else KeptFiles(keep, bucket)
        files = (kept or bucket).list_files(prefixes(countries, selection.tests, since, until))
        if not files:
            logger.warning("s3://%s has no file for %s on those days.", BUCKET, ", ".join(countries))
        # The listing has chosen the country, the test and the days, by upload, which no probe can upset.
        rest = replace(selection, countries=frozenset(), tests=frozenset(), since=None, until=None)
        with closing(_events(files, bucket, engine, stats, kept, checkpoints)) as events:
            yield from conclude(events, engine, rest, stats)
    checkpoints.clear()


def classify_archive_files(
    files: Sequence[ArchiveFile], bucket: Bucket, engine: Engine, stats: RunStats
) -> Generator[Result, None, None]:
    """Every result of some listed files, for a caller that keeps track of its own progress."""
    with closing(_events(files, bucket, engine, stats, None, None)) as events:
        yield from conclude(events, engine, Selection(), stats)


def _events(
    files: Sequence[ArchiveFile],
    bucket: Bucket,
    engine: Engine,
    stats: RunStats,
    kept: KeptFiles | None,
    checkpoints: Checkpoints | None,
) -> Generator[Event, None, None]:
    def read(wanted: Sequence[ArchiveFile]) -> Iterator[Event]:
        return engine.read(downloads.sources(wanted), len(wanted), stats.advance)

    def finish(file: ArchiveFile, stream: Iterator[Event]) -> list[Event]:
        events: list[Event] = []
        for event in stream:
            if isinstance(event, FileEnd):
                if refusal := downloads.release(file):
                    return [refusal]
                if checkpoints:
                    checkpoints.save(file, events)
                return events
            events.append(event)
        assert downloads.failure is not None
        raise downloads.failure

    stats.total_bytes = sum(file.size for file in files)
    finished = {
        file
        for file in files
        if checkpoints and checkpoints.has(file) and (not kept or kept.path(file).exists())
    }
    overlap = Overlap()
    with closing(Downloads(bucket, kept)) as downloads:
        fresh = read([file for file in files if file not in finished])
        for file in files:
            if not checkpoints or file not in finished:
                events = finish(file, fresh)
            elif (saved := checkpoints.load(file)) is None:
                events = finish(file, read([file]))
            else:
                events = saved
                stats.resumed_files += 1
                stats.advance(file.size)
            yield from overlap.new_events(file.key, events)
            yield FileEnd()
        stats.kept_files, stats.repeats = downloads.reused, overlap.repeats
