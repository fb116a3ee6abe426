"""Examines on every core, then consults history and scores in order in this process."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast

from blocksight.bulk.events import Event, FileEnd
from blocksight.bulk.examining import Task, examine_items, run_task, weight
from blocksight.bulk.pool import ProcessPool
from blocksight.core.batches import batched, batched_by_size
from blocksight.core.cpus import usable_cpus
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.files.entry import Entry
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight.core.schema import FeatureMatrix
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.entries import examine_entry
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.history import open_history
from blocksight_transformer.observation import Row
from blocksight_transformer.pages.model import load_page_model
from blocksight_transformer.pipeline import Pipeline

T = TypeVar("T")

# History records a batch before it reads, so for rows out of time order this number is part of the result.
BATCH_ROWS = 1000

# A whole file's rows are held at once, without their bodies.
_WHOLE_FILE_BYTES = 256 * 1024 * 1024
_TASK_ROWS, _TASK_BYTES = 1000, 4 * 1024 * 1024
_BYTES_WORTH_A_POOL = 8 * 1024 * 1024
_TASKS_PER_CORE = 3
_CORES_ONE_READER_FEEDS = 3


class LocalEngine:
    is_cluster = False

    def __init__(
        self,
        model: Path | None,
        fingerprints: Path | None,
        history: str,
        jobs: int | None,
        page_model: Path | None = None,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise InvalidInputError("jobs must be at least 1")
        self.runner = OnnxRunner(model)
        judges = load_fingerprints(fingerprints), load_page_model(page_model)
        self.pipeline = Pipeline(open_history(history), *judges)
        self.stamp = f"local {[judge and judge.version for judge in judges]}"
        self.cores = jobs or usable_cpus()
        self._history_name = history
        # This process takes tasks too: it has started already, and its rows cross no pipe.
        self._pool = ProcessPool(self.cores - 1, self.pipeline)
        self._own_core = threading.Lock()
        self._threads = ThreadPoolExecutor(self.cores, "blocksight")
        self._closed = False

    def read(
        self, sources: Iterable[Source], count: int, on_bytes: Callable[[int], object]
    ) -> Iterator[Event]:
        if self.cores == 1:
            for source in sources:
                yield from examine_items(read_source(source, on_bytes), self.pipeline)
                yield FileEnd()
            return
        tasks = self._started(_tasks(sources, count >= min(self.cores, _CORES_ONE_READER_FEEDS), on_bytes))
        for future, task in in_order(tasks, lambda: _TASKS_PER_CORE * self.cores):
            events = future.result()
            on_bytes(task.size() or 0 if isinstance(task, Source) else 0)
            yield from events

    def examine(self, entry: Entry, describe: bool = False) -> Row:
        return examine_entry(entry, self.pipeline.fingerprints, describe, self.pipeline.page_model)

    def finish(self, rows: Iterable[Row | Result]) -> Iterator[Result]:
        for batch in batched(cast("Iterable[Row]", rows), BATCH_ROWS):
            yield from self.score(batch)[0]

    def score(self, rows: Sequence[Row]) -> tuple[list[Result], FeatureMatrix]:
        batch = self.pipeline.featurize(rows)
        return self.pipeline.conclude(batch, self.runner.run(batch.tensors)).results, batch.features

    @contextmanager
    def holding_history_in(self, path: Path) -> Iterator[None]:
        """In place of `memory`, a file that keeps what was recorded before each `commit`."""
        before = self.pipeline.history
        if self._history_name != "memory" or not (held := open_history(str(path), held=True)):
            yield
            return
        self.pipeline.history = held
        try:
            yield
        finally:
            self.pipeline.history = before
            held.close()

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()  # Their tasks have just failed, so this is no wait.
        if self.pipeline.history is not None:
            self.pipeline.history.close()

    def _started(self, tasks: Iterable[tuple[Task, int]]) -> Iterator[tuple[Future[list[Event]], Task]]:
        total = 0
        for task, size in tasks:
            if (total := total + size) < _BYTES_WORTH_A_POOL:
                future: Future[list[Event]] = Future()
                future.set_result(run_task(task, self.pipeline))
            else:
                future = self._threads.submit(self._run, task)
            yield future, task

    def _run(self, task: Task) -> list[Event]:
        if not self._own_core.acquire(blocking=False):
            return self._pool.run(run_task, task)
        try:
            return run_task(task, self.pipeline, self._stop_if_closed)
        finally:
            self._own_core.release()

    def _stop_if_closed(self, _: int) -> None:
        if self._closed:
            raise UnavailableError("the run has ended")


def _tasks(
    sources: Iterable[Source], many: bool, on_bytes: Callable[[int], object]
) -> Iterator[tuple[Task, int]]:
    """With many files each process reads its own, so no body crosses over. A large file is shared out."""
    for source in sources:
        size = source.size()
        # Another process would find another file at /dev/stdin or /dev/fd/N.
        if many and size and size <= _WHOLE_FILE_BYTES and not source.path.startswith(("/dev/", "/proc/")):
            yield source, size
        else:
            items = chain(read_source(source, on_bytes), [FileEnd()])
            for batch in batched_by_size(items, weight, _TASK_ROWS, _TASK_BYTES):
                yield batch, sum(map(weight, batch))


def in_order(started: Iterable[tuple[Any, T]], most: Callable[[], int]) -> Iterator[tuple[Any, T]]:
    """Pass on futures, each with its task, while up to `most` later ones run: they outlast a slow one."""
    running: deque[tuple[Any, T]] = deque()
    for each in started:
        running.append(each)
        while running and (running[0][0].done() or len(running) > most()):
            yield running.popleft()
    while running:
        yield running.popleft()
