"""What becomes of a message. It is acknowledged only once the broker confirms all that is sent for it."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import amqp
import msgspec

from blocksight.worker import messages, metrics
from blocksight.worker.connection import Undelivered
from blocksight.worker.envelope import read_loopback
from blocksight.worker.messages import Outgoing
from blocksight.worker.queues import DEAD_QUEUE, MAX_MESSAGE_BYTES, RESULTS_QUEUE, retry_queue
from blocksight.worker.task import NO_LOOPBACK, Answer

logger = logging.getLogger(__name__)

_MAX_CAUSE_LENGTH = 2000


class _Pending(NamedTuple):
    message: amqp.Message
    outcome: str
    reply: Outgoing | None = None
    copy: Outgoing | None = None


class Acknowledgements:
    """Collects decisions, for `flush` to carry out together."""

    def __init__(self, queue: str, publish: Callable[[Sequence[Outgoing]], list[Undelivered | None]]) -> None:
        self._queue, self._publish = queue, publish
        self._pending: list[_Pending] = []

    def answer(self, message: amqp.Message, answer: Answer, loopback: msgspec.Raw) -> None:
        reply = messages.reply(message, answer, loopback)
        if len(reply.message.body) > MAX_MESSAGE_BYTES:
            self.refuse(message, f"the reply would exceed {MAX_MESSAGE_BYTES} bytes")
        elif not isinstance(reply.queue, str):
            self.dead_letter(message, "the reply was not delivered: reply_to is not UTF-8")
        else:
            self._pending.append(_Pending(message, "answered", reply))

    def refuse(self, message: amqp.Message, cause: str) -> None:
        """Keep the message in the dead queue, and tell its sender why."""
        cause = cause[:_MAX_CAUSE_LENGTH]  # It may quote a field's name, and has to fit a header.
        reply = messages.reply(message, {"error": cause}, read_loopback(message.body or b""))
        if len(reply.message.body) > MAX_MESSAGE_BYTES:
            reply = messages.reply(message, {"error": cause}, NO_LOOPBACK)
        self.dead_letter(message, cause, reply if isinstance(reply.queue, str) else None)

    def dead_letter(self, message: amqp.Message, cause: str, reply: Outgoing | None = None) -> None:
        correlation_id = message.properties.get("correlation_id")
        logger.warning(
            "A message goes to the dead queue: %s",
            cause,
            extra={"correlation_id": None if correlation_id is None else ascii(correlation_id).strip("'")},
        )
        headers = {"x-blocksight-cause": cause, "x-blocksight-queue": self._queue}
        self._pending.append(_Pending(message, "dead", reply, messages.copy(message, DEAD_QUEUE, headers)))

    def isolate(self, message: amqp.Message) -> None:
        """Move the message to the back of the retry queue, where its count of deliveries starts again."""
        copy = messages.copy(message, retry_queue(self._queue).name)
        self._pending.append(_Pending(message, "isolated", copy=copy))

    def flush(self) -> None:
        while self._pending:
            pending, self._pending = self._pending, []
            failures = iter(
                self._publish([sent for each in pending for sent in (each.copy, each.reply) if sent])
            )
            for message, outcome, reply, copy in pending:
                # An error ends the session, and the next one declares the worker's own queues again.
                if copy and (failure := next(failures)):
                    raise amqp.RecoverableChannelError(f"the queue {copy.queue!r} {failure}")
                if reply and (failure := next(failures)):
                    cause = f"the queue {reply.queue!r} {failure}"
                    if reply.queue == RESULTS_QUEUE and failure is Undelivered.NO_QUEUE:
                        raise amqp.RecoverableChannelError(cause)
                    if outcome == "answered":
                        self.dead_letter(message, f"the reply was not delivered: {cause}")
                        continue
                message.channel.basic_ack(message.delivery_tag)
                metrics.MESSAGES[outcome].inc()
