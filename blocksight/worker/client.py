"""Sends measurements through the queue, and returns the results in order."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import amqp
import msgspec
from kombu.utils.functional import retry_over_time

from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.result import RESULT_FORMAT_VERSION, Result
from blocksight.core.schema import Document
from blocksight.worker import messages
from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.connection import BROKER_ERRORS, TICK_SECONDS, BrokerConnection, describe
from blocksight.worker.packing import MessageBatch, pack
from blocksight.worker.queues import CLASSIFY_QUEUE, quorum_queue, work_queue

logger = logging.getLogger(__name__)

_MESSAGES_IN_FLIGHT = 8
_RETRY_POLICY = {"interval_start": 0.2, "interval_step": 0.5, "interval_max": 3, "timeout": 300}
_QUIET_SECONDS = 5.0


def classify_via_broker(url: str, documents: Iterable[Document]) -> Iterator[Result]:
    """Waits for a worker for as long as it takes, and for a broker that disconnects for five minutes."""
    with closing(_QueueClient(BrokerUrl(url))) as client:
        for number, batch in enumerate(pack(documents)):
            client.in_flight.append(_InFlight(str(number), batch))
            yield from client.results(leave=_MESSAGES_IN_FLIGHT - 1)
        yield from client.results(leave=0)


class _QueueReply(msgspec.Struct):
    results: list[Result] = []
    error: str = ""


@dataclass
class _InFlight:
    correlation_id: str
    batch: MessageBatch
    reply: bytes | None = None
    sent: bool = False


class _QueueClient:
    def __init__(self, url: BrokerUrl) -> None:
        self._url = url
        self._reply_queue = quorum_queue(f"blocksight.reply.{uuid.uuid4().hex}", {"x-expires": 3600 * 1000})
        self._warned = False
        self.in_flight: deque[_InFlight] = deque()
        try:
            self._connect()
        except BROKER_ERRORS as error:
            raise self._unavailable(error) from None

    def results(self, leave: int) -> Iterator[Result]:
        """The results that are ready, and more until only `leave` messages are unanswered."""
        self._exchange(0)
        while self.in_flight and (len(self.in_flight) > leave or self.in_flight[0].reply is not None):
            while (body := self.in_flight[0].reply) is None:
                self._exchange(TICK_SECONDS)
            yield from _read_reply(self.in_flight.popleft().batch, body)

    def close(self) -> None:
        with suppress(*BROKER_ERRORS):
            # With messages in flight the queue is left to expire, or they would be dead-lettered.
            if not self.in_flight:
                self._connection.channel.queue_delete(self._reply_queue.name)
        self._connection.close()

    def _connect(self) -> None:
        connection = BrokerConnection(self._url, "blocksight classify")
        try:
            connection.declare(work_queue(CLASSIFY_QUEUE))
            connection.declare(self._reply_queue)
            connection.consume(self._reply_queue.name, self._on_reply, no_ack=True)
        except BaseException:
            connection.close()
            raise
        self._connection, self._heard_at = connection, time.monotonic()
        # A reply may have been lost with the connection. Asking again is harmless.
        for each in self.in_flight:
            each.sent = each.reply is not None

    def _on_reply(self, message: amqp.Message) -> None:
        self._heard_at = time.monotonic()
        for each in self.in_flight:
            if each.correlation_id == message.properties.get("correlation_id"):
                each.reply = message.body or b""

    def _exchange(self, timeout: float) -> None:
        try:
            for each in self.in_flight:
                if not each.sent:
                    self._send(each)
            self._connection.drain(timeout)
            if timeout and not self._warned and time.monotonic() - self._heard_at > _QUIET_SECONDS:
                self._warn_if_no_worker()
        except amqp.PreconditionFailed as error:
            raise self._unavailable(error) from None  # Such as a lower size limit: it would only recur.
        except BROKER_ERRORS as error:
            self._reconnect(error)

    def _send(self, each: _InFlight) -> None:
        message = messages.as_json(
            CLASSIFY_QUEUE,
            {"measurements": each.batch.elements},
            reply_to=self._reply_queue.name,
            correlation_id=each.correlation_id,
        )
        if failure := self._connection.publish([message])[0]:
            raise UnavailableError(f"the queue {CLASSIFY_QUEUE} at {self._url} {failure}")
        each.sent = True

    def _warn_if_no_worker(self) -> None:
        self._heard_at = time.monotonic()
        if not self._connection.declare(work_queue(CLASSIFY_QUEUE)):
            self._warned = True
            logger.warning("Waiting: no worker is reading %s at %s", CLASSIFY_QUEUE, self._url)

    def _reconnect(self, error: Exception) -> None:
        logger.warning("Reconnecting: %s", self._unavailable(error))
        self._connection.close()
        try:
            retry_over_time(self._connect, BROKER_ERRORS, **_RETRY_POLICY)
        except BROKER_ERRORS as latest:
            raise self._unavailable(latest) from None

    def _unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"the broker at {self._url} cannot be used: {describe(error)}")


def _read_reply(batch: MessageBatch, body: bytes) -> list[Result]:
    try:
        reply = msgspec.json.decode(body, type=_QueueReply)
    except ValueError as error:
        raise InvalidInputError(f"a worker's reply cannot be read: {error}") from None
    if reply.error:
        return batch.merge(batch.failed(f"The worker gave up on this row's message: {reply.error}."))
    if any(result.format_version > RESULT_FORMAT_VERSION for result in reply.results):
        raise InvalidInputError("the worker's results have a newer format: upgrade blocksight")
    if len(reply.results) != len(batch.elements):
        raise InvalidInputError(f"a worker answered {len(batch.elements)} rows with {len(reply.results)}")
    return batch.merge(reply.results)
