"""Processes that examine measurements, for bulk runs.

They are loky's: unlike those of `multiprocessing`, they do not run the caller's script again.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import TypeVar

import loky
from loky.process_executor import ShutdownExecutorError

from blocksight.core.errors import UnavailableError
from blocksight.core.logs import configure_logging
from blocksight_transformer.pipeline import Pipeline

logger = logging.getLogger(__name__)

TaskT = TypeVar("TaskT")
OutputT = TypeVar("OutputT")

# A terminal and systemd signal every process of a group. Only the parent may decide when its workers stop.
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PARENT_CHECK_SECONDS = 0.5
_STOPPED = "the worker processes have been stopped"
# Without it a child imports from the working folder, where a user's `signal.py` would shadow Python's.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}
# NumPy would start a thread for each core in each worker, and they spin while it loads.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}

_pipeline: Pipeline  # A worker's. Its models are too large to send with each task.


class ProcessPool:
    """The processes start with the first task. Threads can share a pool."""

    def __init__(self, size: int, pipeline: Pipeline) -> None:
        """Each process gets a pipeline like `pipeline`, without its history."""
        self._size = size
        self._pipeline = Pipeline(None, pipeline.fingerprints, pipeline.page_model)
        self._lock = threading.Lock()
        self._executor: loky.ProcessPoolExecutor | None = None
        self._closed = False

    def run(self, function: Callable[[TaskT, Pipeline], OutputT], task: TaskT) -> OutputT:
        """Wait for `function(task, pipeline)`. If a worker dies, new ones try the task once more."""
        for _ in range(2):
            executor = self._running()
            try:
                with _stop_signals_blocked():  # Any submission may start a process, which inherits the mask.
                    future = executor.submit(_call, function, task)
                output: OutputT = future.result()
            except loky.BrokenProcessPool:
                self._discard(executor)
            except ShutdownExecutorError:
                raise UnavailableError(_STOPPED) from None
            else:
                return output
        raise UnavailableError("a worker process died twice on the same measurements, perhaps out of memory")

    def close(self) -> None:
        """Kill the workers, whatever they are doing."""
        with self._lock:
            self._closed = True
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)

    def _running(self) -> loky.ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise UnavailableError(_STOPPED)
            if self._executor is None:
                self._executor = _start_executor(self._size, self._pipeline)
            return self._executor

    def _discard(self, broken: loky.ProcessPoolExecutor) -> None:
        with self._lock:
            if self._executor is broken:
                logger.warning("A worker process died; starting new ones")
                self._executor = None


def _start_executor(size: int, pipeline: Pipeline) -> loky.ProcessPoolExecutor:
    # The library's resource trackers start here. They take no `env` of their own.
    added = _SAFE_PATH.keys() - os.environ.keys()
    os.environ.update({name: _SAFE_PATH[name] for name in added})
    try:
        resource_tracker.ensure_running()  # Started later, it would unblock the stop signals.
        return loky.ProcessPoolExecutor(
            size, initializer=_prepare, initargs=(os.getpid(), pipeline), env=_SAFE_PATH | _ONE_THREAD
        )
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare(parent: int, pipeline: Pipeline) -> None:
    global _pipeline
    _pipeline = pipeline
    configure_logging()
    gc.freeze()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """loky's workers would wait for ever for a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


def _call(function: Callable[[TaskT, Pipeline], OutputT], task: TaskT) -> OutputT:
    return function(task, _pipeline)
