"""Walks a protobuf message's fields in place, where a full parse would copy megabytes."""

from collections.abc import Iterator, Sequence

from blocksight.core.errors import InvalidInputError

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MALFORMED = "the message is not valid protobuf"


def spans(message: bytes | memoryview) -> Iterator[tuple[int, int | memoryview, memoryview]]:
    """Yield each field's number, its integer or a view of its bytes, and a view of the field as encoded."""
    view = memoryview(message)
    position = 0
    while (start := position) < len(view):
        tag, position = _varint(view, position)
        value: int | memoryview
        if tag & 7 == _LENGTH_DELIMITED:
            size, position = _varint(view, position)
            value = view[position : position + size]
            position += size
        elif tag & 7 == _VARINT:
            value, position = _varint(view, position)
        elif size := _FIXED_SIZES.get(tag & 7, 0):
            value = int.from_bytes(view[position : position + size], "little")
            position += size
        else:
            raise InvalidInputError(_MALFORMED)
        if position > len(view):
            raise InvalidInputError(_MALFORMED)
        yield tag >> 3, value, view[start:position]


def fields(message: bytes | memoryview) -> Iterator[tuple[int, int | memoryview]]:
    return ((number, value) for number, value, _ in spans(message))


def length_delimited(number: int, parts: Sequence[bytes | memoryview]) -> list[bytes | memoryview]:
    """The pieces of a field, numbered below 16, whose value is `parts` joined."""
    head = bytearray([number << 3 | _LENGTH_DELIMITED])
    size = sum(map(len, parts))
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return [bytes([*head, size]), *parts]


def _varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise InvalidInputError(_MALFORMED)
