"""One connection to the broker, with one channel.

kombu connects and declares. Messages are py-amqp's, which kombu is built on: kombu's own `Message`
unpacks a body of any size if a `compression` header tells it to.
"""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

import amqp
from kombu.connection import Connection
from kombu.entity import Queue

from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.messages import Outgoing

BROKER_ERRORS = (OSError, amqp.AMQPError)
TICK_SECONDS = 0.2

_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 60
_CLOSE_SECONDS = 5
# py-amqp's own setting of one second drops a connection whenever the broker pushes back.
_SOCKET_SETTINGS = {socket.TCP_USER_TIMEOUT: 0} if hasattr(socket, "TCP_USER_TIMEOUT") else {}
# Before 4.2, RabbitMQ returns a mandatory message to such an address even though it was delivered.
_DIRECT_REPLY_PREFIX = "amq.rabbitmq.reply-to."


class Undelivered(StrEnum):
    NO_QUEUE = "does not exist"
    REFUSED = "refused it"


class BrokerConnection:
    def __init__(self, url: BrokerUrl, name: str) -> None:
        options = {"socket_settings": _SOCKET_SETTINGS, "client_properties": {"connection_name": name}}
        self._kombu: Any = Connection(
            transport="pyamqp",
            connect_timeout=_CONNECT_SECONDS,
            transport_options=options,
            **url.connection_options,
        )
        try:
            self._kombu.ensure_connection(max_retries=0, reraise_as_library_errors=False)
            # Held, since kombu would replace a broken one in silence, without its consumer.
            self._amqp = self._kombu.connection
            self._socket = self._amqp.sock
            self._socket.settimeout(_REQUEST_SECONDS)
            self.channel = self._kombu.channel()
            self.channel.confirm_select()
        except BaseException:
            self._kombu.collect()
            raise
        self.channel.auto_decode = False
        self._consumer: str | None = None
        self._published = 0

    def declare(self, queue: Queue) -> int:
        """Create the queue, unless someone has made it their own way. Return its number of consumers."""
        # On a channel of its own: a missing queue resets the channel, with its confirms and its consumer.
        with self._amqp.channel() as channel:
            try:
                return int(queue(channel).queue_declare(passive=True).consumer_count)
            except amqp.NotFound:
                return int(queue(channel).queue_declare().consumer_count)

    def consume(self, queue: str, callback: Callable[[amqp.Message], None], *, no_ack: bool = False) -> None:
        self._consumer = self.channel.basic_consume(queue, callback=callback, no_ack=no_ack)

    def drain(self, timeout: float) -> bool:
        """Run the callback of the broker's next event, if one comes in time, and attend to heartbeats."""
        try:
            # With no time at all, py-amqp spins until the rest of a frame comes.
            self._amqp.drain_events(timeout=min(max(timeout, 0.001), TICK_SECONDS))
            heard = True
        except TimeoutError as error:
            if error.errno:  # The kernel's, not ours: the connection is dead.
                raise
            heard = False
        self._amqp.heartbeat_tick()
        return heard

    def send_heartbeat(self) -> None:
        self._amqp.send_heartbeat()

    def publish(self, batch: Sequence[Outgoing]) -> list[Undelivered | None]:
        """Return, once the broker has confirmed them all, why each was not delivered, if it was not.

        kombu's `confirm_publish` waits for the broker's disk after every message: 200 waits for a batch, and
        here one. There is no time limit: a broker short of memory or disk reads nothing until it recovers,
        and each reconnection would count against the messages in hand.
        """
        first = self._published + 1
        self._published += len(batch)
        unconfirmed = set(range(len(batch)))
        failures: list[Undelivered | None] = [None] * len(batch)

        def on_confirm(tag: int, multiple: bool, failure: Undelivered | None = None) -> None:
            for index in unconfirmed.intersection(range(0 if multiple else tag - first, tag - first + 1)):
                unconfirmed.remove(index)
                failures[index] = failures[index] or failure

        def on_return(error: Exception, exchange: str, queue: str, message: amqp.Message) -> None:
            # A return has no number. Its queue is missing for the other unconfirmed messages to it, too.
            for index in unconfirmed:
                if batch[index].queue == queue:
                    failures[index] = Undelivered.NO_QUEUE

        self.channel.events.update(
            basic_ack={on_confirm},
            basic_nack={lambda tag, multiple: on_confirm(tag, multiple, Undelivered.REFUSED)},
            basic_return={on_return},
        )
        self._socket.settimeout(None)
        for queue, message in batch:
            mandatory = not queue.startswith(_DIRECT_REPLY_PREFIX)
            self.channel.basic_publish(message, routing_key=queue, mandatory=mandatory)
        while unconfirmed:
            self.drain(TICK_SECONDS)
        self._socket.settimeout(_REQUEST_SECONDS)
        return failures

    def close(self) -> None:
        """The broker puts back whatever has not been acknowledged."""
        with suppress(*BROKER_ERRORS):
            self._socket.settimeout(_CLOSE_SECONDS)
            if self._consumer:
                # RabbitMQ holds back a burst of acknowledgements. A cancel applies them; a close drops them.
                self.channel.basic_cancel(self._consumer)
            self._amqp.close()
        self._kombu.collect()
        self._socket.close()


def describe(error: BaseException) -> str:
    if isinstance(error, amqp.ConsumerCancelled):
        return "the queue was deleted"
    return str(error) or type(error).__name__
