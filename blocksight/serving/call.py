"""One inference call, from its admission to its outcome."""

import asyncio
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from blocksight.core.errors import BlocksightError, DeadlineError, UnavailableError
from blocksight.serving import headers
from blocksight.serving.server_metrics import ServerMetrics

T = TypeVar("T")

_current: ContextVar["Call"] = ContextVar("call")
# Work on a body holds the GIL, and can take several times the body's memory. So a second thread gains
# nothing, and copying rows to another process costs nearly as much as reading them.
_BODY_THREAD = ThreadPoolExecutor(1, "bodies")


def current_call() -> "Call":
    """The call that this task handles. The SDK hands a model's hooks only a payload and headers."""
    return _current.get()


class Call:
    """Belongs to the task that handles it, which it cancels once it expires or its caller leaves."""

    def __init__(self, protocol: str, request_headers: Mapping[str, Any], metrics: ServerMetrics) -> None:
        self.protocol = protocol
        self.headers = request_headers
        self.started = self._lap_started = time.monotonic()
        self.deadline = float("inf")
        self.bytes = 0
        """What the call counts as, against the limit on bytes in flight."""
        self.declared_bytes = 0
        self.rows = 0
        self.id = ""
        self.model_version = ""
        """The version that the caller asked for, if any."""
        self.explaining = False
        self.interruption: BlocksightError | None = None
        """What the caller is told, if it was the server that cancelled the task."""
        self.ended = False
        self.work: asyncio.Future[Any] | None = None
        """What a thread is doing for the call. It can outlast the call, since no thread can be stopped."""
        self._task = asyncio.current_task()
        self._stage_seconds = metrics.stage_seconds
        self._timer: asyncio.TimerHandle | None = None
        _current.set(self)

    def limit(self, seconds: float) -> None:
        """Bring the deadline forward to this long after the call began."""
        if self.started + seconds < self.deadline:
            self.deadline = self.started + seconds
            self.close()
            self._timer = asyncio.get_running_loop().call_later(self.remaining(), self._expire)

    async def in_thread(self, work: Callable[[], T], threads: Executor = _BODY_THREAD) -> T:
        def unless_ended() -> T:
            if self.ended:
                raise self.deadline_error()
            return work()

        self.work = running = asyncio.get_running_loop().run_in_executor(threads, unless_ended)
        try:
            return await asyncio.shield(running)
        finally:
            if running.done():
                self.work = None

    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def deadline_error(self) -> DeadlineError:
        return DeadlineError(f"the request ran out of time after {self.deadline - self.started:.3g} s")

    def is_late(self) -> bool:
        """A gRPC client gives up a little before our deadline, since it rounds the time-out up."""
        return self.remaining() < min(0.1 * (self.deadline - self.started), 0.1)

    def lap(self, stage: str | None) -> None:
        """Put the time since the last lap down to a stage, or to none."""
        now = time.monotonic()
        if stage:
            self._stage_seconds[stage].observe(now - self._lap_started)
        self._lap_started = now

    def tracing_headers(self) -> dict[str, str]:
        """What the predictor is told about this call: its id and trace context, if safe in a header."""
        tracing = headers.passed_on({headers.REQUEST_ID: self.id}) | headers.passed_on(self.headers)
        return tracing | {headers.SYNTHETIC: "1"} if self.explaining else tracing

    def cancel(self, interruption: BlocksightError | None = None) -> None:
        if self._timer and self._task:
            self.close()
            self.interruption = interruption
            self._task.cancel()

    def abandon(self) -> None:
        self.cancel(UnavailableError("the server shut down before it could answer"))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _expire(self) -> None:
        self.cancel(self.deadline_error())
