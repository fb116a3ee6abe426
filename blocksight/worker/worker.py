"""Feeds a task from its queue, in batches, through outages and crashes.

RabbitMQ 4 discards a message that has come back to a plain quorum queue 20 times, and every session that
ends sends its whole prefetch back. So a message that has come back twice moves to the retry queue, which has
no such limit, before anything that may end the session; and a session takes no prefetch until that is empty.

kombu's ConsumerMixin cannot be this loop. It starts its consumer as soon as it connects, has no deadline
to end a batch at, and waits up to 30 s between connections, deaf to a signal to stop.
"""

import logging
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic

import amqp
from kombu.utils.functional import fxrange

from blocksight.core.errors import InvalidInputError, TransientError
from blocksight.worker import metrics
from blocksight.worker.attempts import TRIES, attempt
from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.connection import BROKER_ERRORS, TICK_SECONDS, describe
from blocksight.worker.envelope import read_payload
from blocksight.worker.properties import accept_binary_properties
from blocksight.worker.session import Session
from blocksight.worker.task import Answer, PayloadT, Task

logger = logging.getLogger(__name__)

_RETURNS_BEFORE_ISOLATION = 2
_RETRIES_A_TURN = 50
_MAX_BATCH_BYTES = 32 << 20
_HOLD_SECONDS = 5.0
"""How long a batch waits in this worker for the task to recover, before other workers get a chance."""
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Batching:
    max_rows: int = 1
    max_delay_seconds: float = 0.0
    prefetch: int = 1


class QueueWorker(Generic[PayloadT]):
    def __init__(self, url: BrokerUrl, task: Task[PayloadT], batching: Batching) -> None:
        self._url, self._task, self._batching = url, task, batching
        self._session: Session | None = None
        self._pauses = _growing_pauses()
        self._trouble = "starting"
        self._stopping = False
        self._poll_at = 0.0
        accept_binary_properties()

    def why_not_ready(self) -> str:
        if self._session and self._session.blocked:
            return f"the broker at {self._url} blocks publishers: it may be short of memory or disk"
        return "stopping" if self._stopping else self._trouble

    def stop(self) -> None:
        """Make `run` return once the work in hand is acknowledged. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        while not self._stopping:
            try:
                # What is still unacknowledged goes back to its queue when the session closes.
                with closing(Session(self._url, self._task.queue)) as self._session:
                    self._serve(self._session)
            except BROKER_ERRORS as error:
                metrics.RECONNECTS.inc()
                self._report(f"the broker at {self._url} cannot be used: {describe(error)}")
                time.sleep(next(self._pauses))

    def _serve(self, session: Session) -> None:
        while not self._stopping and not self._task_is_ready(session):
            metrics.WAITS.inc()
            session.receive(next(self._pauses))  # Nothing is consumed yet, so this only keeps the heartbeats.
        try:
            while self._take_retries(session):
                pass
            if not self._stopping:
                self._consume(session)
        except TransientError as error:
            self._report(str(error))
            session.acknowledgements.flush()

    def _consume(self, session: Session) -> None:
        session.consume(self._batching.prefetch)
        self._report("")
        self._poll_at = time.monotonic() + _POLL_SECONDS
        while not self._stopping:
            if time.monotonic() >= self._poll_at and not self._take_retries(session):
                self._poll_at = time.monotonic() + _POLL_SECONDS
                if not self._task_is_ready(session):
                    return
            if batch := self._gather(session):
                self._work(session, batch)

    def _gather(self, session: Session) -> list[tuple[amqp.Message, PayloadT]]:
        batch: list[tuple[amqp.Message, PayloadT]] = []
        rows = size = 0
        message = session.receive(TICK_SECONDS)
        deadline = time.monotonic() + self._batching.max_delay_seconds
        while message is not None:
            payload = None
            if _returns(message) >= _RETURNS_BEFORE_ISOLATION:
                session.acknowledgements.isolate(message)
                self._poll_at = float("inf")  # More may follow, and have to move first.
            elif payload := self._read(session, message):
                batch.append((message, payload))
            rows += max(payload.rows, 1) if payload else 1
            size += len(message.body)
            if rows >= self._batching.max_rows or size >= _MAX_BATCH_BYTES or self._stopping:
                break
            message = session.receive(deadline - time.monotonic())
        session.acknowledgements.flush()
        self._poll_at = min(self._poll_at, time.monotonic() + _POLL_SECONDS)
        return batch

    def _take_retries(self, session: Session) -> bool:
        """Work on one at a time, so that a crash names its cause. Return whether more may be waiting."""
        crashed = f"the worker stopped or lost the broker {TRIES} times while on this message alone"
        for _ in range(_RETRIES_A_TURN):
            if self._stopping or (message := session.fetch_retry()) is None:
                return False
            self._report("")
            returns = _returns(message)
            if returns == TRIES:
                session.acknowledgements.refuse(message, crashed)
            elif returns > TRIES:  # Even the error reply ended the session, so send none.
                session.acknowledgements.dead_letter(message, crashed)
            elif payload := self._read(session, message):
                try:
                    self._work(session, [(message, payload)])
                except TransientError:
                    session.acknowledgements.isolate(message)  # An outage must not count against it.
                    raise
            session.acknowledgements.flush()
        return True

    def _read(self, session: Session, message: amqp.Message) -> PayloadT | None:
        try:
            return read_payload(message.body or b"", self._task.payload_type)
        except InvalidInputError as error:
            session.acknowledgements.refuse(message, str(error))
            return None

    def _work(self, session: Session, batch: Sequence[tuple[amqp.Message, PayloadT]]) -> None:
        with session.keep_alive():
            outcomes = self._run_patiently([payload for _, payload in batch])
        self._report("")
        for (message, payload), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                session.acknowledgements.refuse(message, outcome)
            else:
                session.acknowledgements.answer(message, outcome, payload.loopback)
        session.acknowledgements.flush()
        self._pauses = _growing_pauses()

    def _run_patiently(self, payloads: Sequence[PayloadT]) -> list[Answer | str]:
        give_up_at = time.monotonic() + _HOLD_SECONDS
        while True:
            try:
                return attempt(self._task, payloads)
            except TransientError as error:
                if self._stopping or time.monotonic() >= give_up_at:
                    raise
                self._report(str(error))
            metrics.WAITS.inc()
            time.sleep(next(self._pauses))

    def _task_is_ready(self, session: Session) -> bool:
        try:
            with session.keep_alive():
                self._task.check()
        except TransientError as error:
            self._report(str(error))
            return False
        return True

    def _report(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            logger.warning("Messages wait: %s", trouble)
        elif self._trouble and not trouble:
            logger.info("Taking messages from %s at %s", self._task.queue, self._url)
        self._trouble = trouble


def _growing_pauses() -> Iterator[float]:
    """Seconds between tries, with jitter so that workers do not all return at once."""
    return (seconds * random.uniform(0.5, 1) for seconds in fxrange(0.1, 3.0, 0.4, repeatlast=True))


def _returns(message: amqp.Message) -> int:
    """How often the message has been delivered and not acknowledged."""
    if not message.delivery_info["redelivered"]:
        return 0
    count = (message.headers or {}).get("x-delivery-count")
    # A classic queue keeps no count.
    return count if isinstance(count, int) else _RETURNS_BEFORE_ISOLATION
