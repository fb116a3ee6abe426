"""Lets py-amqp receive a message whose properties are not UTF-8.

A binary `correlation_id` is legal. py-amqp raises on it while reading the frame, before the message
can be acknowledged, so one such message would stop every worker for good.
"""

import struct
from contextlib import suppress
from typing import Any

import amqp
from amqp import serialization

_FIXED_SIZES = {"o": 1, "L": 8}
_UNREADABLE = (ValueError, ArithmeticError, OSError, RecursionError, struct.error, amqp.AMQPError)


def accept_binary_properties() -> None:
    serialization.PROPERTY_CLASSES[amqp.Message.CLASS_ID] = _decode


def _decode(frame: bytes, offset: int) -> tuple[dict[str, Any], int]:
    with suppress(*_UNREADABLE):
        return serialization.decode_properties_basic(frame, offset)  # type: ignore[no-any-return]
    flags = int.from_bytes(frame[offset : offset + 2])
    offset += 2
    properties: dict[str, Any] = {}
    for position, (name, kind) in enumerate(amqp.Message.PROPERTIES):
        if not flags & 0x8000 >> position:
            continue
        if kind == "s":
            value = bytes(frame[offset + 1 : offset + 1 + frame[offset]])
            properties[name] = value
            with suppress(UnicodeDecodeError):
                properties[name] = value.decode()
            offset += 1 + len(value)
        else:
            with suppress(*_UNREADABLE):
                (properties[name],), _ = serialization.loads(kind, frame, offset)
            offset += _FIXED_SIZES.get(kind) or 4 + int.from_bytes(frame[offset : offset + 4])
    return properties, offset
