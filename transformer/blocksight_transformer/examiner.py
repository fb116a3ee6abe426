"""Runs the pipeline's costly stage off the event loop: on a thread, and on further processes."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Empty, PriorityQueue
from typing import NamedTuple, NoReturn

from blocksight.core.batches import batched_by_size
from blocksight.core.result import Subject
from blocksight.serving.json_strings import JsonStrings, unquote
from blocksight_transformer.observation import Row, Unreadable
from blocksight_transformer.pipeline import Pipeline
from blocksight_transformer.pool import FingerprintsChangedError, ProcessPool

logger = logging.getLogger(__name__)

Documents = Sequence[bytes | memoryview]

# A task is a few ms of work: enough to pay for handing it over, and little to waste on a cancelled call.
_TASK_ROWS, _TASK_BYTES = 100, 2 << 20

# A row's cost is linear in its size, so these matter only if a bug or a user's fingerprint breaks that.
# A worker process gives up on such a row. A thread cannot be stopped, so a spare one takes its place.
_ROW_CPU_SECONDS = 5
_STUCK_SECONDS = 2
_SPARE_THREADS = 4


class _Chunk(NamedTuple):
    """The documents of one task."""

    documents: Documents
    quoted: bool = False
    describe: bool = False


class Examiner:
    def __init__(self, pipeline: Pipeline, workers: int, fingerprints_folder: Path | None) -> None:
        self._pipeline = pipeline
        # The stage holds the GIL, so further CPUs take processes. This one does its share, without a copy.
        others = workers - 1
        self._pool = ProcessPool(others, pipeline, fingerprints_folder)
        self._pool_is_usable = True
        # In order of preference: an idle process, this one (which has requests to receive too), and then a
        # second task for each process, so that it never waits to be handed the next.
        self._slots = [*[self._in_pool] * others, self._here, *[self._in_pool] * others]
        self._free: PriorityQueue[int] = PriorityQueue()
        for slot in range(len(self._slots)):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(len(self._slots) + _SPARE_THREADS, "examine")
        self._threads.submit(self._in_free_slot, _Chunk([]))  # Starts the processes before the first request.

    async def examine(self, documents: Documents, describe: bool = False) -> list[Row]:
        loop = asyncio.get_running_loop()
        quoted = isinstance(documents, JsonStrings)
        tasks = [
            loop.run_in_executor(self._threads, self._in_free_slot, _Chunk(batch, quoted, describe))
            for batch in batched_by_size(documents, len, _TASK_ROWS, _TASK_BYTES)
        ]
        try:
            return [row for rows in await asyncio.gather(*tasks) for row in rows]
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        """Does not wait for the rows that are being examined."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()

    def _in_free_slot(self, chunk: _Chunk) -> list[Row]:
        try:
            slot = self._free.get(timeout=_STUCK_SECONDS)
        except Empty:
            slot = self._slots.index(self._here)  # Put back below, it stays as one more slot.
        try:
            return self._slots[slot](chunk)
        finally:
            self._free.put(slot)

    def _here(self, chunk: _Chunk) -> list[Row]:
        return _examine_all(chunk, self._pipeline)

    def _in_pool(self, chunk: _Chunk) -> list[Row]:
        if self._pool_is_usable:
            try:
                copied = chunk._replace(documents=list(map(bytes, chunk.documents)))
                return self._pool.run(_examine_in_worker, copied)
            except FingerprintsChangedError:
                logger.warning(
                    "The fingerprints changed since the start; restart the server to use every worker"
                )
                self._pool_is_usable = False
        return self._here(chunk)


def _examine_all(chunk: _Chunk, pipeline: Pipeline) -> list[Row]:
    return pipeline.examine(
        map(unquote, chunk.documents) if chunk.quoted else chunk.documents, chunk.describe
    )


class _OutOfTime(BaseException):
    """Not an `Exception`, which `examine` would catch."""


def _give_up(*_: object) -> NoReturn:
    raise _OutOfTime


def _examine_in_worker(chunk: _Chunk, pipeline: Pipeline) -> list[Row]:
    signal.signal(signal.SIGPROF, _give_up)
    try:
        signal.setitimer(signal.ITIMER_PROF, _ROW_CPU_SECONDS)
        return _examine_all(chunk, pipeline)
    except _OutOfTime:
        if len(chunk.documents) == 1:
            return [Unreadable(Subject(), f"The row took more than {_ROW_CPU_SECONDS} s of CPU time.")]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    singles = (chunk._replace(documents=[document]) for document in chunk.documents)
    return [row for single in singles for row in _examine_in_worker(single, pipeline)]
