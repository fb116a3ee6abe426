"""Cuts text into JSON documents: one a line, pretty-printed one after another, or in an array."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain

import msgspec

from blocksight.core.files.entry import MAX_ROW_BYTES, BrokenStreamError, CutJsonError, NotJsonError
from blocksight.core.json_text import repair

NOT_JSON = "this is neither JSON nor JSON in gzip, lz4 or tar"

_LOOKAHEAD_BYTES = 8 * 1024 * 1024
# To find where a row of an array ends, `json` builds its values, at up to 100 bytes each.
_MAX_VALUES = 1_000_000

_SPACE = rb"(?:\s|\xef\xbb\xbf)*+"
_NESTED_START = re.compile(_SPACE + rb'(?:\[\s*\{|\{\s*\n\s*")')
_JSON_START = re.compile(_SPACE + rb'(?:\Z|\{\s*(?:["}]|\Z)|\[\s*(?:[\[\]{"]|null|-?\d+\s*[,\]]|\Z))')
_BETWEEN_ROWS = re.compile(r"[ \t\r\n,\xef\xbb\xbf]*")
_ELEMENT_END = re.compile(r"\s*[,\]]")
_LAST_WORD = re.compile(r"[\w.+\\-]*+\s*+\Z")
_SKIM = msgspec.json.Decoder(msgspec.Raw)
_DECODER = json.JSONDecoder(strict=False, parse_int=len, object_pairs_hook=len)


def split_documents(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each document in UTF-8, with the number of the line that it starts on."""
    start = next(chunks, b"")
    chunks = chain([start], chunks)
    if not (encoding := json.detect_encoding(start)).startswith("utf-8"):
        chunks = map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))
    head = bytearray()
    if _shows_lines(chunks, head):
        return _lines(chain([bytes(head)], chunks))
    if _JSON_START.match(head):
        return _documents(chain([bytes(head)], chunks))
    raise NotJsonError(NOT_JSON)


def _shows_lines(chunks: Iterator[bytes], head: bytearray) -> bool:
    """Read into `head` up to a line that is a whole object: the first, unless that one is broken."""
    start = 0
    for chunk in chunks:
        head += chunk
        if _NESTED_START.match(head):
            return False
        while (end := head.find(b"\n", start)) >= 0:
            if _is_object(bytes(head[start:end])):
                return True
            start = end + 1
        if len(head) >= _LOOKAHEAD_BYTES:
            return _is_cut(bytes(head[start:]))
    return _is_object(bytes(head[start:]))


def _fault(line: bytes) -> str | None:
    try:
        _SKIM.decode(repair(line))
    except RecursionError:
        return None  # The pipeline reports it as an unreadable row.
    except ValueError as error:
        return str(error)
    return None


def _is_object(line: bytes) -> bool:
    return line.removeprefix(codecs.BOM_UTF8).startswith(b"{") and not _fault(line)


def _is_cut(line: bytes) -> bool:
    """A download that stopped can be padded with zeros."""
    return line.removeprefix(codecs.BOM_UTF8).startswith(b"{") and (
        b"\0" in line or "truncated" in (_fault(line) or "")
    )


def _lines(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Of a line past the limit, only enough is kept to show that it is."""
    parts: list[memoryview] = []
    size, number = 0, 1
    for chunk in chunks:
        *ends, start = _split(chunk)
        for end in ends:
            if document := b"".join([*parts, end]).removeprefix(codecs.BOM_UTF8).strip():
                yield number, document
            parts, size, number = [], 0, number + 1
        if size <= MAX_ROW_BYTES + len(chunk):
            parts.append(start)
            size += len(start)
    if document := b"".join(parts).removeprefix(codecs.BOM_UTF8).strip():
        if len(document) <= MAX_ROW_BYTES and _is_cut(document):
            raise CutJsonError(number)
        yield number, document


def _split(chunk: bytes) -> Iterator[memoryview]:
    """As `split(b"\\n")`, but `find` is ten times as fast on long lines."""
    view, start = memoryview(chunk), 0
    while (end := chunk.find(b"\n", start)) >= 0:
        yield view[start:end]
        start = end + 1
    yield view[start:]


def _documents(chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each document, or each element of an outer array. Latin-1 hands a row's bytes on as they are."""
    text, start, line = "", 0, 1
    in_array = ended = False
    while True:
        gap = _BETWEEN_ROWS.match(text, start)
        assert gap is not None
        start, line = gap.end(), line + gap[0].count("\n")
        first = text[start : start + 1]
        if first == ("]" if in_array else "["):
            in_array, start = not in_array, start + 1
        elif first not in ("", "{") and not in_array:
            raise BrokenStreamError("text that is not JSON follows", f"line {line}")
        elif end := _row_end(text, start, line):
            yield line, text[start:end].encode("latin-1")
            start, line = end, line + text.count("\n", start, end)
        elif not ended:
            text, start = text[start:], 0
            more = _read_on(text, chunks, line)
            text, ended = text + more, not more
        elif first or in_array:
            raise CutJsonError(line)
        else:
            return


def _row_end(text: str, start: int, line: int) -> int | None:
    """None if the text stops before the row does."""
    try:
        end = _DECODER.raw_decode(text, start)[1]
        # Or the first key of a row that lost its brace would pass for a row.
        if text[start] == "{" or _ELEMENT_END.match(text, end):
            return end
    except json.JSONDecodeError as error:
        end = len(text) if error.msg.startswith("Unterminated") else error.pos
    except RecursionError:
        raise BrokenStreamError("the JSON is nested too deeply", f"line {line}") from None
    if _LAST_WORD.match(text, end):
        return None
    line += text.count("\n", start, end)
    raise BrokenStreamError("the JSON is corrupt", f"line {line}")


def _read_on(row: str, chunks: Iterator[bytes], line: int) -> str:
    """An unfinished row is parsed again from its start, so a long one grows by a quarter at a time."""
    if len(row) > MAX_ROW_BYTES:
        raise BrokenStreamError(f"a row is larger than {MAX_ROW_BYTES >> 20} MiB", f"line {line}")
    if len(row) > _MAX_VALUES and row.count(",") + row.count("[") > _MAX_VALUES:
        raise BrokenStreamError(f"a row holds more than {_MAX_VALUES:,} values", f"line {line}")
    more = bytearray()
    for chunk in chunks:
        more += chunk
        if len(more) > len(row) // 4:
            break
    return more.decode("latin-1")
