"""Runs the pipeline's costly stage off the event loop."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from blocksight.core.batches import batched_by_size
from blocksight.serving.json_strings import JsonStrings, unquote
from blocksight_transformer.observation import Row
from blocksight_transformer.pipeline import Pipeline

# A task is a few ms of work: enough to pay for handing it over, and little to waste on a cancelled call.
_TASK_ROWS, _TASK_BYTES = 100, 2 << 20


class Examiner:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        # The stage holds the GIL, so a second thread gains nothing, and copying a row to another process
        # costs nearly as much as reading it. More CPUs take more replicas.
        self._thread = ThreadPoolExecutor(1, "examine")

    async def examine(self, documents: Sequence[bytes | memoryview], describe: bool = False) -> list[Row]:
        loop = asyncio.get_running_loop()
        quoted = isinstance(documents, JsonStrings)
        tasks = [
            loop.run_in_executor(
                self._thread, self._pipeline.examine, map(unquote, batch) if quoted else batch, describe
            )
            for batch in batched_by_size(documents, len, _TASK_ROWS, _TASK_BYTES)
        ]
        try:
            return [row for rows in await asyncio.gather(*tasks) for row in rows]
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        """Does not wait for the rows that are being examined."""
        self._thread.shutdown(wait=False, cancel_futures=True)
