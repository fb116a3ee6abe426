"""Turns Python's dialect of JSON into the JSON that a strict decoder reads.

`json.dumps` writes bare NaN and Infinity and lone surrogates, old probes copied bytes that are not UTF-8,
and editors add a BOM. None of these spoils a measurement. `json.loads` would read them, but it builds every
value, which takes 20 times the text's size in memory.
"""

import io
import re
from codecs import BOM_UTF8

_HIGH = rb"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW = rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_LONE_SURROGATE = re.compile(rb"(?=\\)(?:%s(?!%s)|(?<!%s)%s)" % (_HIGH, _LOW, _HIGH, _LOW))
# About 64 KiB, and then on to a place that splits no escape, surrogate pair, character or word.
_BLOCK = re.compile(rb'.{1,65536}+\\*+.?[^\\,"]*+(?:%s)?' % _LOW, re.DOTALL)
# Stand-ins for two escapes, so that each remaining quote opens or closes a string. UTF-8 has neither byte.
_BACKSLASH, _QUOTE = b"\xff", b"\xfe"


def repair(text: bytes | bytearray | memoryview, infinity: bytes | None = None) -> bytes:
    """Drop a BOM, write null for NaN and Infinity, and U+FFFD for bad UTF-8 and lone surrogates.

    `infinity` is a number to write for Infinity instead, which keeps its sign. Other faults stay as they
    are, for the decoder to name. Call this once a decoder has refused the text: it costs a few decodings.
    """
    repaired, in_string = io.BytesIO(), False
    for found in _BLOCK.finditer(text):
        block = found[0].decode(errors="replace").encode()
        block = block.replace(b"\\\\", _BACKSLASH).replace(b'\\"', _QUOTE)
        if b"\\ud" in block or b"\\uD" in block:
            block = _LONE_SURROGATE.sub(rb"\\ufffd", block)
        if b"NaN" in block or b"Infinity" in block or BOM_UTF8 in block:
            block = _repair_outside_strings(block, in_string, infinity)
        in_string ^= block.count(b'"') % 2 == 1
        repaired.write(block.replace(_QUOTE, b'\\"').replace(_BACKSLASH, b"\\\\"))
    return repaired.getvalue()


def _repair_outside_strings(block: bytes, in_string: bool, infinity: bytes | None) -> bytes:
    parts = block.split(b'"')
    outside = slice(int(in_string), None, 2)
    if not parts[outside]:
        return block
    bare = b'"'.join(parts[outside]).replace(BOM_UTF8, b"").replace(b"NaN", b"null")
    if infinity is None:
        bare = bare.replace(b"-Infinity", b"null")
    parts[outside] = bare.replace(b"Infinity", infinity or b"null").split(b'"')
    return b'"'.join(parts)
