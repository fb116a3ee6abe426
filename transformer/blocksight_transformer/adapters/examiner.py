"""Runs the pipeline's costly stage off the event loop: on a thread, or on several processes."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from blocksight_core.errors import UnavailableError
from blocksight_core.protocol.inference import Elements
from blocksight_core.protocol.json_strings import JsonStrings, unquote
from blocksight_transformer.adapters.examine_process import ExamineProcess, WorkerDiedError
from blocksight_transformer.observation import Row
from blocksight_transformer.pipeline import Pipeline

logger = logging.getLogger(__name__)

# A piece is some 10 ms of work: enough to pay for handing it over, and little to waste on a cancelled call.
_PIECE_BYTES = 3 << 20
_PIECE_ROWS = 100


class Examiner:
    def __init__(self, pipeline: Pipeline, workers: int, fingerprints_folder: Path | None) -> None:
        self._pipeline = pipeline
        self._threads = ThreadPoolExecutor(workers, "examine")
        version = pipeline.fingerprints.version if pipeline.fingerprints else None
        # The stage holds the GIL, so further CPUs take processes. Each thread then only feeds one.
        self._processes = [
            ExamineProcess(fingerprints_folder, version) for _ in range(workers) if workers > 1
        ]
        self._idle: SimpleQueue[ExamineProcess] = SimpleQueue()
        for process in self._processes:
            self._idle.put(process)

    async def examine(self, documents: Elements) -> list[Row]:
        loop = asyncio.get_running_loop()
        work = self._examine_elsewhere if self._processes else self._examine_here
        quoted = isinstance(documents, JsonStrings)
        pieces = [loop.run_in_executor(self._threads, work, piece, quoted) for piece in _pieces(documents)]
        try:
            return [row for piece in pieces for row in await piece]
        finally:
            for piece in pieces:
                piece.cancel()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _examine_here(self, documents: Elements, quoted: bool) -> list[Row]:
        return self._pipeline.examine(map(unquote, documents) if quoted else documents)

    def _examine_elsewhere(self, documents: Elements, quoted: bool) -> list[Row]:
        process = self._idle.get()
        try:
            for _ in range(2):
                try:
                    rows = process.examine(documents, quoted)
                except WorkerDiedError:
                    logger.error("A worker process died; starting another")
                    process.restart()
                else:
                    return self._examine_here(documents, quoted) if rows is None else rows
            raise UnavailableError("a worker process died twice while reading these measurements")
        finally:
            self._idle.put(process)


def _pieces(documents: Elements) -> Iterator[Elements]:
    start = size = 0
    for index, document in enumerate(documents):
        if index > start and (size + len(document) > _PIECE_BYTES or index - start == _PIECE_ROWS):
            yield documents[start:index]
            start, size = index, 0
        size += len(document)
    if documents:
        yield documents[start:]
