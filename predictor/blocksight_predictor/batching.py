"""Merges concurrent requests into model runs, on a bounded pool of threads."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

import numpy as np

from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix, Tensors, to_matrix
from blocksight.core.scores import check_scores
from blocksight.serving.server_metrics import ServerMetrics

# Below this a run is over sooner than a second thread wakes, and waiting for it makes a fuller batch.
_ROWS_WORTH_A_THREAD = 32
_MAX_EXTRA_ROWS = 800
_QUIET_PASSES = 8  # gRPC takes several passes of the loop to hand over each call.


class _Job(NamedTuple):
    tensors: Tensors
    rows: int
    runner: Runner
    queued: float
    synthetic: bool
    answer: asyncio.Future[Scores]

    def merges_with(self, other: "_Job") -> bool:
        return self.runner is other.runner and self.synthetic == other.synthetic


_Turn = Sequence[Sequence[_Job]]
"""The batches that a thread takes at one time."""


class _Run(NamedTuple):
    jobs: Sequence[_Job]
    tensors: Tensors
    result: Scores | Exception
    started: float
    ended: float


class Batcher:
    """All of its state belongs to the event loop; a thread only runs the model."""

    def __init__(
        self,
        threads: int,
        max_rows: int,
        max_delay: float,
        metrics: ServerMetrics,
        on_scored: Callable[[FeatureMatrix, Scores], None] = lambda features, scores: None,
    ) -> None:
        # Plain threads on a queue: an executor's futures and locks cost as much as scoring ten rows.
        self._turns: SimpleQueue[tuple[_Turn, asyncio.AbstractEventLoop] | None] = SimpleQueue()
        self._threads = [Thread(target=self._work, name="inference", daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()
        self._turns_given = 0
        self._max_rows = max_rows
        self._max_delay = max_delay
        self._metrics = metrics
        self._on_scored = on_scored
        self._waiting: deque[_Job] = deque()
        self._waiting_rows = 0
        self._running_rows = 0
        self._dispatch_due = False
        self._delay: asyncio.TimerHandle | None = None

    @property
    def is_behind(self) -> bool:
        """Whether a full batch is waiting for a thread."""
        return self._waiting_rows >= self._max_rows

    def submit(self, tensors: Tensors, runner: Runner, synthetic: bool = False) -> asyncio.Future[Scores]:
        """Cancelling the future drops its rows, unless they are already being scored.

        Synthetic rows are kept from `on_scored`.
        """
        answer = asyncio.get_running_loop().create_future()
        job = _Job(tensors, len(tensors[STATUS_FEATURE]), runner, time.monotonic(), synthetic, answer)
        self._waiting.append(job)
        self._waiting_rows += job.rows
        if not self._dispatch_due and self._has_room():
            self._gather()
        return job.answer

    def close(self) -> None:
        for _ in self._threads:
            self._turns.put(None)
        for thread in self._threads:
            thread.join()

    def _has_room(self) -> bool:
        """Whether to give out another turn.

        Of several threads each has a full one waiting, or its CPU would idle while the loop sends replies.
        A lone thread is taken to share its CPU with the loop, which makes that pause free.
        """
        threads = len(self._threads)
        ahead = threads if threads > 1 and self._waiting_rows >= self._max_rows else 0
        return self._turns_given < threads + ahead

    def _gather(self, seen: int = -1, patience: int = _QUIET_PASSES) -> None:
        """Let requests that have arrived reach the queue, which takes them a few passes of the loop."""
        patience = patience - 1 if seen == self._waiting_rows else _QUIET_PASSES
        self._dispatch_due = seen < 0 or (patience > 0 and 0 < self._waiting_rows < self._max_rows)
        if self._dispatch_due:
            asyncio.get_running_loop().call_soon(self._gather, self._waiting_rows, patience)
        else:
            self._dispatch()

    def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting and self._has_room():
            if self._waiting_rows < self._max_rows:
                if self._running_rows and self._running_rows + self._waiting_rows < _ROWS_WORTH_A_THREAD:
                    return
                if (wait := self._waiting[0].queued + self._max_delay - time.monotonic()) > 0:
                    if self._delay:
                        self._delay.cancel()
                    self._delay = loop.call_later(max(wait, 0.001), self._dispatch)
                    return
            if turn := self._take_turn():
                self._turns_given += 1
                self._running_rows += _rows(turn)
                self._turns.put((turn, loop))

    def _take_turn(self) -> _Turn:
        """Under a backlog a thread takes a few batches, since each switch to the loop empties the caches."""
        turn = [self._take_batch()]
        share = self._waiting_rows // (2 * len(self._threads))
        leave = self._waiting_rows - min(share, _MAX_EXTRA_ROWS)
        while (
            self._waiting_rows - max(self._max_rows, self._waiting[0].rows if self._waiting else 0) >= leave
        ):
            turn.append(self._take_batch())
        return [jobs for jobs in turn if jobs]

    def _take_batch(self) -> list[_Job]:
        """A request is never split, so one with more rows than a batch runs alone."""
        jobs: list[_Job] = []
        rows = 0
        while self._waiting:
            job = self._waiting[0]
            if not job.answer.done():
                if jobs and (rows + job.rows > self._max_rows or not job.merges_with(jobs[0])):
                    break
                jobs.append(job)
                rows += job.rows
            self._waiting_rows -= self._waiting.popleft().rows
        return jobs

    def _work(self) -> None:
        for turn, loop in iter(self._turns.get, None):
            runs = []
            for batch in turn:
                if not (jobs := [job for job in batch if not job.answer.done()]):
                    continue
                run = _score(jobs)
                if isinstance(run.result, Exception) and len(jobs) > 1:
                    runs += [_score([job]) for job in jobs]  # Only the request at fault fails.
                else:
                    runs.append(run)
            loop.call_soon_threadsafe(self._finish, turn, runs)

    def _finish(self, turn: _Turn, runs: Sequence[_Run]) -> None:
        stages = self._metrics.stage_seconds
        for jobs, tensors, result, started, ended in runs:
            if isinstance(result, Scores):
                stages["inference"].observe(ended - started)
                self._metrics.batch_rows.observe(len(result.label))
                if not jobs[0].synthetic:
                    self._on_scored(to_matrix(tensors), result)
            end = 0
            for job in jobs:
                stages["queue"].observe(started - job.queued)
                own = slice(end, end := end + job.rows)
                if job.answer.done():
                    continue
                if isinstance(result, Scores):
                    label, probabilities, version = result
                    job.answer.set_result(Scores(label[own], probabilities[own], version))
                else:
                    job.answer.set_exception(result)
        self._turns_given -= 1
        self._running_rows -= _rows(turn)
        # After the replies, which would otherwise share a CPU and its caches with the next run.
        if self._waiting and not self._dispatch_due:
            self._gather()


def _rows(turn: _Turn) -> int:
    return sum(job.rows for jobs in turn for job in jobs)


def _score(jobs: Sequence[_Job]) -> _Run:
    started = time.monotonic()
    tensors = jobs[0].tensors
    if len(jobs) > 1:
        tensors = {name: np.concatenate([job.tensors[name] for job in jobs]) for name in FEATURE_NAMES}
    result: Scores | Exception
    try:
        result = check_scores(jobs[0].runner.run(tensors), len(tensors[STATUS_FEATURE]))
    except Exception as error:
        result = error
    return _Run(jobs, tensors, result, started, time.monotonic())
