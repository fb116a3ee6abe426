"""The body of KServe's v1 routes: `{"instances": [measurement, ...]}`, one measurement, or a file of them."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Raw

from blocksight.core.errors import InvalidInputError, TooLargeError
from blocksight.core.files.entry import BrokenStreamError, NotJsonError
from blocksight.core.files.json_rows import split_documents
from blocksight.core.json_text import by_line, repair
from blocksight.serving import json_depth
from blocksight.serving.contract import MAX_ROW_BYTES
from blocksight.serving.inference import Instances
from blocksight.serving.json_strings import unquote
from blocksight.serving.settings import MIB, ServerSettings

_EXPECTED = 'send one OONI measurement, a file of them, or {"instances": [measurement, ...]}'
_ADDRESS = re.compile(rb'\s*"?(?:https?://|explorer\.ooni\.)', re.IGNORECASE)
_INSTANCES_KEY = re.compile(rb'"instances"\s*:')
# The last two are those of OONI's wrappers.
_MEASUREMENT_KEYS = ("test_keys", "test_name", "raw_measurement", "content")
_ROW_DEPTH = 2
# The decoder has a field for each row, and at this many it takes a second to build.
_MOST_ROWS = 100_000
_CHUNK_BYTES = 1 << 16


def decode_instances(body: bytearray, settings: ServerSettings) -> Instances:
    """It mends `body` in place, so that a large one is not held twice."""
    max_rows = min(settings.max_rows, _MOST_ROWS)
    _make_utf8(body, settings.max_request_bytes)
    if _ADDRESS.match(body):
        raise InvalidInputError(
            "this is a web address, and the service fetches nothing. If it is of OONI Explorer, open it, "
            "download the measurement's JSON there, and send that"
        )
    with suppress(ValueError, RecursionError):
        return _from_object(body, body, max_rows)
    if not _INSTANCES_KEY.search(body):
        return _from_file(body, max_rows)
    _replace(body, repair(body))
    try:
        with suppress(RecursionError):
            return _from_object(body, body, max_rows)
        # With the rows blanked out, one that is nested too deeply does not fail the others.
        return _from_object(body, json_depth.blank_below(body, _ROW_DEPTH), max_rows)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"the body is not a v1 request: {error}; {_EXPECTED}") from None
    except msgspec.DecodeError as error:
        if "trailing characters" in str(error):  # Rows after all, of which one has such a key.
            return _from_file(body, max_rows)
        raise InvalidInputError(f"the body is not valid JSON: {by_line(error, body)}; {_EXPECTED}") from None


def _make_utf8(body: bytearray, max_bytes: int) -> None:
    if (encoding := json.detect_encoding(body)) != "utf-8":
        text = bytearray()
        for part in codecs.iterdecode(_chunks(body), encoding, "replace"):
            text += part.encode()
            if len(text) > max_bytes:
                raise TooLargeError(f"the request is too large as UTF-8; the limit is {max_bytes} bytes")
        _replace(body, text)


def _replace(body: bytearray, text: bytes | bytearray) -> None:
    body.clear()  # Assigning to a slice would make a third copy.
    body += text


def _chunks(body: bytearray) -> Iterator[bytes]:
    return (bytes(body[start : start + _CHUNK_BYTES]) for start in range(0, len(body), _CHUNK_BYTES))


def _from_object(body: bytearray, outline: bytearray, max_rows: int) -> Instances:
    found = _decoder(max_rows).decode(outline)
    if found.instances is not None:
        rows = list(takewhile(len, msgspec.structs.astuple(found.instances)))
        _check_count(len(rows), max_rows)
        documents = [memoryview(body)[json_depth.span(row, outline)] for row in rows]
        # A caller that comes from v2 may still escape each measurement into a string.
        return Instances([unquote(each) if each[0] == ord('"') else each for each in documents])
    if any(getattr(found, key) for key in _MEASUREMENT_KEYS):
        return Instances([memoryview(body)])
    if found.inputs:
        raise InvalidInputError(
            f"this is a v2 request, which goes to /v2/models/NAME/infer; here, {_EXPECTED}"
        )
    raise InvalidInputError(f"the body has neither 'instances' nor 'test_keys'; {_EXPECTED}")


def _from_file(body: bytearray, max_rows: int) -> Instances:
    """As `classify` reads it: a bad line is one row, and the rows before any other damage are kept."""
    documents: list[bytes] = []
    lines: list[int] = []
    since_last_row = 0

    def chunks() -> Iterator[bytes]:
        nonlocal since_last_row
        for chunk in _chunks(body):
            if (since_last_row := since_last_row + len(chunk)) > MAX_ROW_BYTES:
                raise BrokenStreamError(f"a row is larger than {MAX_ROW_BYTES // MIB} MiB")
            yield chunk

    try:
        for line, document in split_documents(chunks()):
            since_last_row = 0
            documents.append(document)
            lines.append(line)
            _check_count(len(documents), max_rows)
    except NotJsonError:
        raise InvalidInputError(f"the body is not valid JSON, nor JSON in gzip; {_EXPECTED}") from None
    except BrokenStreamError as error:
        damage = f"{error.cause} at {error.place}" if error.place else error.cause
        if not documents:
            raise InvalidInputError(f"the body is not valid JSON: {damage}; {_EXPECTED}") from None
        return Instances(documents, lines, damage)
    if not documents:
        raise InvalidInputError(f"the body is empty, or an empty list; {_EXPECTED}")
    return Instances(documents, lines)


def _check_count(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise TooLargeError(f"the request has too many instances; the limit is {max_rows}")


@cache
def _decoder(max_rows: int) -> msgspec.json.Decoder[Any]:
    """It keeps at most one row too many, where a list would grow to millions."""
    slots: Any = [(f"row{index}", Raw, Raw()) for index in range(max_rows + 1)]
    rows = msgspec.defstruct("Rows", slots, array_like=True, gc=False)
    fields: Any = [("instances", rows | None, None)]
    fields += [(name, Raw, Raw()) for name in (*_MEASUREMENT_KEYS, "inputs")]
    return msgspec.json.Decoder(msgspec.defstruct("Body", fields, gc=False))
