"""Cuts UTF-8 text into JSON documents: one a line, pretty-printed one after another, or in an array."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import Literal

import msgspec

from blocksight.core.files.entry import MAX_ROW_BYTES, CutJsonError, NotJsonError, Refused
from blocksight.core.files.json_stream import stream_documents
from blocksight.core.files.layers import READ_BYTES, Layer
from blocksight.core.json_text import repair

NOT_JSON = "this is neither JSON nor JSON in gzip, lz4 or tar"

_LOOKAHEAD_BYTES = 8 * 1024 * 1024
_LOOKAHEAD_LINES = 100

_SPACE = rb"(?:\s|\xef\xbb\xbf)*+"
_FIRST_LINE = re.compile(_SPACE + rb"([^\n]*+)(\n?)")
_NESTED_START = re.compile(_SPACE + rb'(?:\[\s*\{|\{\s*\n\s*")')
_JSON_START = re.compile(_SPACE + rb'(?:\Z|\{\s*(?:["}]|\Z)|\[\s*(?:[\[\]{"]|null|-?\d+\s*[,\]]|\Z))')
_SKIM = msgspec.json.Decoder(msgspec.Raw)


def split_documents(text: Layer) -> Iterator[tuple[int, bytes | Refused]]:
    """Yield each document with the number of the line that it starts on."""
    if _starts_with_a_row(text):
        return _lines(text)
    head = text.head(_LOOKAHEAD_BYTES)
    # JSON Lines whose first lines are broken.
    lines = head.split(b"\n", _LOOKAHEAD_LINES)
    if not _NESTED_START.match(head) and any(_shape(line) == "object" for line in lines):
        return _lines(text)
    if _JSON_START.match(head):
        return stream_documents(text)
    raise NotJsonError(NOT_JSON)


def _starts_with_a_row(text: Layer) -> bool:
    """Whether the first line is one object, or the start of one that is longer than the lookahead."""
    size = READ_BYTES
    while True:
        head = text.head(size)
        found = _FIRST_LINE.match(head)
        assert found is not None
        if found[2] or len(head) < size:
            return _shape(found[1]) == "object"
        if size >= _LOOKAHEAD_BYTES:
            return _shape(found[1]) != "other"
        size *= 2


def _shape(line: bytes) -> Literal["object", "cut object", "other"]:
    if not line.startswith(b"{"):
        return "other"
    try:
        _SKIM.decode(repair(line))
    except RecursionError:
        return "object"  # The pipeline reports it as an unreadable row.
    except ValueError as error:
        return "cut object" if "truncated" in str(error) else "other"
    return "object"


def _lines(text: Layer) -> Iterator[tuple[int, bytes | Refused]]:
    file, number = text.buffered(), 0
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), b""), 1):
        has_end = line.endswith(b"\n")
        if len(line) > MAX_ROW_BYTES and not has_end:
            while line and not line.endswith(b"\n"):
                line = file.readline(READ_BYTES)
            yield number, Refused.too_large()
        elif document := line.removeprefix(BOM_UTF8).strip():
            if not has_end and _is_cut(document, text):
                raise CutJsonError(number)
            yield number, document
    if text.fault:
        raise CutJsonError(number + 1)


def _is_cut(last_line: bytes, text: Layer) -> bool:
    shape = _shape(last_line)
    is_padded = last_line.startswith(b"{") and b"\0" in last_line  # As a download that stopped can be.
    return shape == "cut object" or (shape == "other" and (is_padded or text.fault is not None))
