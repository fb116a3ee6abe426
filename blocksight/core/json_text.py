"""Turns Python's dialect of JSON into the JSON that a strict decoder reads.

`json.dumps` writes bare NaN and Infinity and lone surrogates, old probes copied bytes that are not UTF-8,
and editors add a BOM. None of these spoils a measurement. `json.loads` would read them, but it builds every
value, which takes 20 times the text's size in memory.
"""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice

_HIGH = rb"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW = rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_LONE_SURROGATE = re.compile(rb"(?=\\)(?:%s(?!%s)|(?<!%s)%s)" % (_HIGH, _LOW, _HIGH, _LOW))
# About 64 KiB, and then on to a place that splits no escape, surrogate pair, character or word.
_BLOCK_BYTES = 1 << 16
_BLOCK = re.compile(
    rb"\\{%d}|.{1,%d}(?<!\\)[-\w]{0,16}+[\x80-\xbf]{0,3}+(?:%s)?|\\+" % (_BLOCK_BYTES, _BLOCK_BYTES, _LOW),
    re.DOTALL,
)
# U+FFFD takes three bytes for each bad one, so past this growth a question mark stands in.
_MOST_GROWTH = 1 << 22
_STRING_OR_SPACES = re.compile(rb'"((?:[^"\\]++|\\.)*+)"?|\s{64,}+', re.DOTALL)
_MOST_STRINGS = 400_000
_OFFSET = re.compile(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)")
# Stand-ins for two escapes, so that each remaining quote opens or closes a string. UTF-8 has neither byte.
_BACKSLASH, _QUOTE = b"\xff", b"\xfe"


def repair(text: bytes | bytearray | memoryview, infinity: bytes | None = None) -> bytes:
    """Drop a BOM, write null for NaN and Infinity, and U+FFFD for bad UTF-8 and lone surrogates.

    `infinity` is a number to write for Infinity instead, which keeps its sign. Other faults stay as they
    are, for the decoder to name. Call this once a decoder has refused the text: it costs a few decodings.
    """
    repaired = io.BytesIO()
    repaired.writelines(repaired_blocks(text, infinity))
    return repaired.getvalue()


def repaired_blocks(
    text: bytes | bytearray | memoryview, infinity: bytes | None = None, in_string: bool = False
) -> Iterator[bytes]:
    growth = 0
    for original in blocks(text):
        if growth < _MOST_GROWTH:
            block = original.decode(errors="replace").encode()
            growth += len(block) - len(original)
        else:
            block = original.decode(errors="surrogateescape").encode(errors="replace")
        block = block.replace(b"\\\\", _BACKSLASH).replace(b'\\"', _QUOTE)
        if b"\\ud" in block or b"\\uD" in block:
            block = _LONE_SURROGATE.sub(rb"\\ufffd", block)
        if b"NaN" in block or b"Infinity" in block or BOM_UTF8 in block:
            block = _repair_outside_strings(block, in_string, infinity)
        in_string ^= block.count(b'"') % 2 == 1
        yield block.replace(_QUOTE, b'\\"').replace(_BACKSLASH, b"\\\\")


def blocks(text: bytes | bytearray | memoryview) -> Iterator[bytes]:
    """Pieces that can each be decoded alone."""
    return (found[0] for found in _BLOCK.finditer(text))


def shorten(text: bytes | memoryview, string_bytes: int, max_bytes: int) -> bytes:
    """The text with long strings cut and long gaps closed, or nothing if it is then still too long."""
    view, short, position = memoryview(text), io.BytesIO(), 0
    for found in islice(_STRING_OR_SPACES.finditer(text), _MOST_STRINGS):
        start, end = found.span(1) if found.lastindex else found.span()
        if found.lastindex and end - start <= string_bytes:
            continue
        if short.tell() + start - position > max_bytes:
            return b""
        short.write(view[position:start])
        short.writelines(
            islice(blocks(view[start:end]), string_bytes // _BLOCK_BYTES) if found.lastindex else [b" "]
        )
        position = end
    return b"" if short.tell() + len(view) - position > max_bytes else short.getvalue() + view[position:]


def by_line(error: Exception, text: bytes | bytearray) -> str:
    """msgspec's complaint about a text, with a line and a column in place of its byte offset."""
    found = _OFFSET.fullmatch(str(error))
    fault, offset = (found[1], int(found[2])) if found else ("the text ends too soon", max(len(text) - 1, 0))
    line, column = text.count(b"\n", 0, offset) + 1, offset - text.rfind(b"\n", 0, offset)
    return f"{fault} at line {line}, column {column}"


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
