"""Fetches a few files ahead of their reader."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from blocksight.bulk.archive.bucket import CONNECTIONS, ArchiveFile, Bucket
from blocksight.bulk.archive.kept import KeptFiles
from blocksight.core.errors import NotFoundError
from blocksight.core.files.entry import Damage
from blocksight.core.files.sources import Source


class Downloads:
    """Into the user's folder if there is one, and else into a temporary one."""

    def __init__(self, bucket: Bucket, kept: KeptFiles | None) -> None:
        self._bucket, self._kept = bucket, kept
        self._scratch = TemporaryDirectory(prefix="blocksight-", ignore_cleanup_errors=True)
        self._threads = ThreadPoolExecutor(CONNECTIONS)
        self._refused: dict[ArchiveFile, str] = {}
        self.failure: Exception | None = None
        self.reused = 0

    def sources(self, files: Sequence[ArchiveFile]) -> Iterator[Source]:
        """Ends early if a download fails, so that the files before it are still finished and kept."""
        waiting = map(self._begin, files)
        running = deque(islice(waiting, CONNECTIONS))
        while running:
            file, download = running.popleft()
            try:
                self.reused += bool(download.result())
            except NotFoundError as error:
                self._refused[file] = str(error)
            except Exception as error:
                self.failure = error
                return
            running.extend(islice(waiting, 1))
            yield Source(str(self._path(file)), file.url, required=False)

    def release(self, file: ArchiveFile) -> Damage | None:
        if self._kept is None:
            self._path(file).unlink(missing_ok=True)
        return Damage(file.url, "", self._refused[file]) if file in self._refused else None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._scratch.cleanup()

    def _path(self, file: ArchiveFile) -> Path:
        return self._kept.path(file) if self._kept else Path(self._scratch.name, f"{hash(file):x}")

    def _begin(self, file: ArchiveFile) -> tuple[ArchiveFile, "Future[bool] | Future[None]"]:
        if self._kept:
            return file, self._threads.submit(self._kept.fetch, file)
        return file, self._threads.submit(self._bucket.download, file, self._path(file))
