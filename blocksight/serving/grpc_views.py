"""Takes the large fields out of a gRPC message as views, before protobuf parses the rest.

protobuf alone copies them twice, and has no limit on repeated fields. A batch of real rows then takes
three times its size in memory, and a message of empty fields 20 times.
"""

from collections.abc import Sequence

from blocksight.core.errors import InvalidInputError, TooLargeError

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MALFORMED = "the message is not valid protobuf"


def take_fields(
    message: bytes | memoryview, numbers: Sequence[int], max_fields: int
) -> tuple[list[list[memoryview]], list[memoryview]]:
    """The values of the fields with these numbers, and the other fields still encoded."""
    taken: dict[int, list[memoryview]] = {number: [] for number in numbers}
    rest: list[memoryview] = []
    view, end = memoryview(message), 0
    for _ in range(max_fields + 1):
        if (start := end) == len(view):
            return list(taken.values()), rest
        tag, value = _varint(view, start)
        number, kind = divmod(tag, 8)
        if kind == _LENGTH_DELIMITED:
            size, value = _varint(view, value)
            end = value + size
        elif kind == _VARINT:
            _, end = _varint(view, value)
        else:
            end = value + _FIXED_SIZES.get(kind, len(view))
        if end > len(view):
            raise InvalidInputError(_MALFORMED)
        if kind == _LENGTH_DELIMITED and number in taken:
            taken[number].append(view[value:end])
        else:
            rest.append(view[start:end])
    raise TooLargeError(f"the request repeats a field more than {max_fields} times")


def _varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise InvalidInputError(_MALFORMED)
