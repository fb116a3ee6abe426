"""Fetches files for their reader: a few ahead on this machine, or each in its task on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from blocksight.bulk.archive.bucket import ArchiveFile, Bucket
from blocksight.bulk.archive.kept import KeptFiles
from blocksight.bulk.events import Event, FileEnd, RunStats
from blocksight.core.errors import InvalidInputError, NotFoundError
from blocksight.core.files.entry import Damage
from blocksight.core.files.sources import Source

_AHEAD = 8

_workers_bucket = cache(Bucket)


class Download(NamedTuple):
    """A file that a cluster's worker fetches for itself."""

    file: ArchiveFile
    endpoint: str
    keep: Path | None

    @property
    def name(self) -> str:
        return self.file.url

    def size(self) -> int:
        return self.file.size

    @contextmanager
    def fetched(self) -> Iterator[Source]:
        if self.keep and not self.keep.is_dir():
            raise InvalidInputError(
                f"a worker finds no {self.keep}; each needs that folder at this same path"
            )
        bucket = _workers_bucket(self.endpoint)
        kept = KeptFiles(self.keep, bucket) if self.keep else None
        with TemporaryDirectory(prefix="blocksight-") as folder:
            yield _fetch(self.file, bucket, kept, Path(folder, "file"))[0]


def _fetch(file: ArchiveFile, bucket: Bucket, kept: KeptFiles | None, scratch: Path) -> tuple[Source, bool]:
    """Into the user's folder if there is one. Also says whether the file was there already."""
    if kept:
        return Source(str(kept.path(file)), file.url, required=False), kept.fetch(file)
    bucket.download(file, scratch)
    return Source(str(scratch), file.url, required=False), False


def read_downloads(
    files: Iterable[ArchiveFile],
    bucket: Bucket,
    kept: KeptFiles | None,
    read: Callable[[Iterable[Source]], Iterator[Event]],
    stats: RunStats,
) -> Iterator[Event]:
    """If a download fails, the files before it are still finished, and then its error is raised."""
    handed_on: deque[Path | Damage] = deque()
    failures: list[Exception] = []

    def sources() -> Iterator[Source]:
        paths = (Path(folder, str(number)) for number in count())
        waiting = (
            (file, path, threads.submit(_fetch, file, bucket, kept, path))
            for file, path in zip(files, paths, strict=False)
        )
        running = deque(islice(waiting, _AHEAD))
        while running:
            file, path, download = running.popleft()
            try:
                source, was_kept = download.result()
                stats.kept_files += was_kept
                handed_on.append(path)
            except NotFoundError as error:
                source = Source(os.devnull, "")  # It holds the file's place in the order.
                handed_on.append(Damage(file.url, "", str(error)))
            except Exception as error:
                failures.append(error)
                return
            running.extend(islice(waiting, 1))
            yield source

    threads = ThreadPoolExecutor(_AHEAD)
    with TemporaryDirectory(prefix="blocksight-", ignore_cleanup_errors=True) as folder:
        try:
            for event in read(sources()):
                if isinstance(event, FileEnd):
                    if isinstance(finished := handed_on.popleft(), Damage):
                        yield finished
                    else:
                        finished.unlink(missing_ok=True)
                yield event
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    if failures:
        raise failures[0]
