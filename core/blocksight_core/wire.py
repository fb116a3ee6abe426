"""Walks a protobuf message's fields in place, where a full parse would copy megabytes."""

from collections.abc import Iterator

from blocksight_core.errors import InvalidInputError

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MALFORMED = "the message is not valid protobuf"


def fields(message: bytes | memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Yield each field's number, with its integer or a view of its bytes."""
    view = memoryview(message)
    position = 0
    while position < len(view):
        tag, position = _varint(view, position)
        kind = tag & 7
        if kind == _VARINT:
            value, position = _varint(view, position)
            yield tag >> 3, value
            continue
        if kind == _LENGTH_DELIMITED:
            size, position = _varint(view, position)
        elif kind in _FIXED_SIZES:
            size = _FIXED_SIZES[kind]
        else:
            raise InvalidInputError(_MALFORMED)
        if position + size > len(view):
            raise InvalidInputError(_MALFORMED)
        yield tag >> 3, view[position : position + size]
        position += size


def _varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise InvalidInputError(_MALFORMED)
