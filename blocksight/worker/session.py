"""The worker's two connections to the broker, from their opening until either fails."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import amqp

from blocksight.worker.acknowledgements import Acknowledgements
from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.connection import BROKER_ERRORS, TICK_SECONDS, BrokerConnection, Undelivered
from blocksight.worker.messages import Outgoing
from blocksight.worker.queues import DEAD_QUEUE, RESULTS_QUEUE, quorum_queue, retry_queue, work_queue

_BLOCKED_AFTER_SECONDS = 5.0


class Session:
    """Messages come in on one connection and go out on another.

    Confirms can then be read without reading more work, so a full prefetch, which can be 400 messages of
    16 MiB, waits in the broker and not in this process.
    """

    def __init__(self, url: BrokerUrl, queue: str) -> None:
        self._queue = queue
        self._arrived: deque[amqp.Message] = deque()
        self._publishing_since: float | None = None
        self._heartbeat_at = 0.0
        self.acknowledgements = Acknowledgements(queue, self._publish)
        with ExitStack() as opened:
            self._inbound = opened.enter_context(closing(BrokerConnection(url, "blocksight worker, in")))
            self._outbound = opened.enter_context(closing(BrokerConnection(url, "blocksight worker, out")))
            for each in (
                *map(quorum_queue, (RESULTS_QUEUE, DEAD_QUEUE)),
                retry_queue(queue),
                work_queue(queue),
            ):
                self._outbound.declare(each)
            self._connections = opened.pop_all()

    @property
    def blocked(self) -> bool:
        """Told by the wait, since the broker's own notice cannot be read in the middle of a large message."""
        since = self._publishing_since
        return since is not None and time.monotonic() - since > _BLOCKED_AFTER_SECONDS

    def consume(self, prefetch: int) -> None:
        self._inbound.channel.basic_qos(0, prefetch, False)
        self._inbound.consume(self._queue, lambda message: self._arrived.append(message))

    def receive(self, timeout: float) -> amqp.Message | None:
        """The next message. With no time to wait, one that has already reached this machine."""
        deadline = time.monotonic() + timeout
        while not self._arrived:
            if time.monotonic() >= self._heartbeat_at:
                self._heartbeat_at = time.monotonic() + TICK_SECONDS
                self._outbound.drain(0)
            if not self._inbound.drain(deadline - time.monotonic()) and time.monotonic() >= deadline:
                return None
        return self._arrived.popleft()

    def fetch_retry(self) -> amqp.Message | None:
        """One message of the retry queue. With no prefetch, a crash counts against that message alone."""
        message = self._outbound.channel.basic_get(retry_queue(self._queue).name)
        if message is not None:
            message.channel = self._outbound.channel
        return message

    @contextmanager
    def keep_alive(self, *connections: BrokerConnection) -> Iterator[None]:
        """Leave the heartbeats, by default of both connections, to a thread. kombu sends none during work."""
        done = threading.Event()

        def beat() -> None:
            # The main thread meets a broken connection itself when it is back.
            with suppress(*BROKER_ERRORS):
                while not done.wait(TICK_SECONDS):
                    for connection in connections or (self._inbound, self._outbound):
                        connection.send_heartbeat()

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def close(self) -> None:
        self._arrived = deque(maxlen=0)  # Closing reads past the rest of the prefetch.
        self._connections.close()

    def _publish(self, batch: Sequence[Outgoing]) -> list[Undelivered | None]:
        self._publishing_since = time.monotonic()
        try:
            with self.keep_alive(self._inbound):
                return self._outbound.publish(batch)
        finally:
            self._publishing_since = None
