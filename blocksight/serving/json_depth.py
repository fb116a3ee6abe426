"""Nesting in a request's JSON. msgspec has no limit on it, and gives up on a whole text that is too deep."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from blocksight.core.errors import InvalidInputError
from blocksight.core.json_text import blocks
from blocksight.serving.inference import Buffer

_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_COUNTED_BELOW = 1 << 18


def too_deep(limit: int) -> InvalidInputError:
    return InvalidInputError(f"the request's JSON is nested more than {limit} deep")


def check_depth(text: Buffer, data: Iterable[msgspec.Raw], limit: int) -> None:
    """Check valid JSON outside `data`: those parts are most of the bytes, and their shapes bound them."""
    if len(text) < _COUNTED_BELOW and _openings(bytes(text)) <= limit:
        return
    view, position = memoryview(text), 0
    pieces = []
    for part in data:
        place = span(part, text)
        pieces.append(view[position : place.start])
        position = place.stop
    outside = b"".join([*pieces, view[position:]])
    if outside.count(b"[") + outside.count(b"{") > limit and _depth(outside) > limit:
        raise too_deep(limit)


def _openings(text: bytes) -> int:
    # `replace` skips ahead with memchr, where `count` looks at every byte.
    return len(text) - len(text.replace(b"[", b"").replace(b"{", b""))


def span(part: msgspec.Raw, text: Buffer) -> slice:
    """A `Raw` is a view into the decoded text, and its address is the only sign of where."""
    start = _address(memoryview(part)) - _address(text)
    return slice(start, start + len(part))


def _address(buffer: Buffer) -> int:
    return int(np.frombuffer(buffer, np.uint8).__array_interface__["data"][0])


def _depth(text: bytes) -> int:
    return max(int(depths.max()) for _, depths in _depths(text))


def blank_below(text: Buffer, depth: int) -> bytearray:
    """The text with spaces in place of all that is inside its containers below this depth."""
    outline = bytearray(text)
    characters, start = np.frombuffer(outline, np.uint8), 0
    for steps, depths in _depths(text):
        characters[start : (start := start + len(steps))][depths - (steps > 0) > depth] = ord(" ")
    return outline


def _depths(text: Buffer) -> Iterator[tuple[NDArray[np.int8], NDArray[np.int64]]]:
    """Block by block, how each byte changes the depth, and the depth after it."""
    depth = quotes = 0
    for part in blocks(text):
        # Without its escapes, each quote opens or closes a string.
        block = np.frombuffer(part.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
        quotes_so_far = quotes + np.cumsum(block == ord('"'))
        steps = _STEPS[block] * (quotes_so_far % 2 == 0)
        depths = depth + np.cumsum(steps)
        yield steps, depths
        depth, quotes = depths[-1], quotes_so_far[-1]
