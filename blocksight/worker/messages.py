"""The messages that get published: JSON, replies, and copies of a message that was received."""

from itertools import islice
from typing import Any, NamedTuple

import amqp
import msgspec

from blocksight.worker.queues import RESULTS_QUEUE
from blocksight.worker.task import Answer

_PERSISTENT = 2
# Not `expiration`, which would let the copy vanish, nor `user_id`, which the broker holds against our login.
_COPIED = ("content_type", "content_encoding", "correlation_id", "reply_to", "message_id", "type", "app_id")
_MAX_HEADERS, _MAX_HEADER_LENGTH = 32, 512


class Outgoing(NamedTuple):
    queue: str
    message: amqp.Message


def as_json(queue: str, content: object, **properties: Any) -> Outgoing:
    body = msgspec.json.encode(content)
    return Outgoing(
        queue, amqp.Message(body, content_type="application/json", delivery_mode=_PERSISTENT, **properties)
    )


def reply(message: amqp.Message, answer: Answer, loopback: msgspec.Raw) -> Outgoing:
    return as_json(
        message.properties.get("reply_to") or RESULTS_QUEUE,
        answer | {"loopback": loopback},
        correlation_id=message.properties.get("correlation_id"),
    )


def copy(message: amqp.Message, queue: str, headers: dict[str, str] | None = None) -> Outgoing:
    """The same body, with what is sure to fit a frame and to be taken by the broker again."""
    kept = (
        (name, value)
        for name, value in (message.headers or {}).items()
        if isinstance(value, str | int | float)
        and len(str(value)) <= _MAX_HEADER_LENGTH
        and name != "x-delivery-count"
    )
    copied = amqp.Message(
        message.body or b"",
        delivery_mode=_PERSISTENT,
        application_headers=dict(islice(kept, _MAX_HEADERS)) | (headers or {}),
        **{name: message.properties.get(name) for name in _COPIED},
    )
    return Outgoing(queue, copied)
