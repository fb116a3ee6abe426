"""The archive's files as a job."""

import logging
import pickle
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from blocksight.bulk.archive.bucket import BUCKET, ArchiveFile, Bucket
from blocksight.bulk.archive.downloads import Download, read_downloads
from blocksight.bulk.archive.kept import KeptFiles
from blocksight.bulk.archive.layout import Overlap, in_both_layouts, prefixes, spans
from blocksight.bulk.checkpoints import Checkpoints, digest
from blocksight.bulk.events import Engine, Event, RunStats
from blocksight.bulk.job import Input, Job
from blocksight.bulk.run import classify_job
from blocksight.core.errors import InvalidInputError
from blocksight.core.result import Result
from blocksight.core.selection import Selection

logger = logging.getLogger(__name__)


class ArchiveJob(Job):
    downloads = True

    def __init__(
        self, listings: Iterable[Sequence[ArchiveFile]], bucket: Bucket, kept: KeptFiles | None = None
    ) -> None:
        self.selection, self.name = Selection(), ""
        self._bucket, self._kept = bucket, kept
        # A year of all countries is over a million files, so their list waits on disk.
        self._listings, self._starts = TemporaryFile(), list[int]()  # noqa: SIM115
        for listing in filter(None, listings):
            self._starts.append(self._listings.tell())
            pickle.dump(listing, self._listings)

    def inputs(self) -> Iterator[Input]:
        for start in self._starts:
            self._listings.seek(start)
            for file in pickle.load(self._listings):
                yield Input(file, file.size, digest(*file), not in_both_layouts(file.key))

    def read(self, files: Iterable[ArchiveFile], engine: Engine, stats: RunStats) -> Iterator[Event]:
        def read(sources: Iterable[object]) -> Iterator[Event]:
            return engine.read(sources, stats.total_files, stats.advance)

        if engine.is_cluster:
            keep = self._kept.folder.resolve() if self._kept else None
            return read(Download(file, self._bucket.endpoint, keep) for file in files)
        return read_downloads(files, self._bucket, self._kept, read, stats)

    def by_file(
        self, inputs: Iterable[Input], engine: Engine, stats: RunStats, checkpoints: Checkpoints | None
    ) -> Iterator[tuple[Input, Iterable[Event]]]:
        overlap = Overlap()
        for each, events in super().by_file(inputs, engine, stats, checkpoints):
            yield each, events if each.stands_alone else overlap.new_events(each.file.key, events)
        stats.repeats = overlap.repeats

    def close(self) -> None:
        self._listings.close()


@contextmanager
def open_archive(selection: Selection, endpoint: str | None, keep: Path | None) -> Iterator[Job]:
    """The files of a span of days, of every country if the selection names none."""
    if selection.since is None:
        raise InvalidInputError("reading the archive needs the first day")
    countries, tests = sorted(selection.countries), sorted(selection.tests)
    with closing(Bucket(endpoint)) as bucket:
        kept = None if keep is None else KeptFiles(keep, bucket)
        listings = (
            (kept or bucket).list_files(prefixes(countries, tests, *span))
            for span in spans(selection.since, selection.until)
        )
        with closing(ArchiveJob(listings, bucket, kept)) as job:
            job.name = digest(endpoint, countries, tests, selection.since, selection.until, keep)
            # The listing has chosen the country, the test and the days, by upload, which no probe can upset.
            job.selection = replace(
                selection, countries=frozenset(), tests=frozenset(), since=None, until=None
            )
            if not any(job.inputs()):
                where = ", ".join(countries) or "any country"
                logger.warning("s3://%s has no file for %s on those days.", BUCKET, where)
            yield job


def classify_archive_files(
    files: Sequence[ArchiveFile], bucket: Bucket, engine: Engine, stats: RunStats
) -> Generator[Result, None, None]:
    """Every result of some listed files, for a caller that keeps track of its own progress."""
    with closing(ArchiveJob([files], bucket)) as job:
        yield from classify_job(job, engine, stats, resumable=False)
