"""The body of KServe's v1 routes: `{"instances": [measurement, ...]}`, or one bare measurement."""

import json
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Raw

from blocksight.core.errors import InvalidInputError, TooLargeError
from blocksight.core.json_text import repair
from blocksight.serving import json_depth
from blocksight.serving.inference import Buffer, Elements
from blocksight.serving.json_strings import unquote

_EXPECTED = 'send one OONI measurement, or {"instances": [measurement, ...]}'
_ROW_DEPTH = 2
# The decoder has a field for each row, and at this many it takes a second to build.
_MOST_ROWS = 100_000


def decode_instances(body: Buffer, max_rows: int) -> Elements:
    """Each row's JSON, unread. Whether it is a measurement is for the pipeline to say."""
    if not (encoding := json.detect_encoding(bytes(body[:4]))).startswith("utf-8"):
        body = str(body, encoding, "replace").encode()
    max_rows = min(max_rows, _MOST_ROWS)
    try:
        try:
            return _split(body, max_rows)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            return _split(repair(body), max_rows)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"the body is not a v1 request: {error}; {_EXPECTED}") from None
    except msgspec.DecodeError as error:
        raise InvalidInputError(f"the body is not valid JSON: {error}; {_EXPECTED}") from None


def _split(text: Buffer, max_rows: int) -> Elements:
    outline = text
    try:
        body = _decoder(max_rows).decode(text)
    except RecursionError:  # One row that is nested too deeply must not fail the others.
        outline = json_depth.blank_below(text, _ROW_DEPTH)
        body = _decoder(max_rows).decode(outline)
    if body.instances is not None:
        rows = list(takewhile(len, msgspec.structs.astuple(body.instances)))
        if len(rows) > max_rows:
            raise TooLargeError(f"the request has too many instances; the limit is {max_rows}")
        documents = [memoryview(text)[json_depth.span(row, outline)] for row in rows]
        # A caller that comes from v2 may still escape each measurement into a string.
        return [unquote(each) if each[0] == ord('"') else each for each in documents]
    if body.test_keys or body.test_name:
        return [memoryview(text)]
    if body.inputs:
        raise InvalidInputError(
            f"this is a v2 request, which goes to /v2/models/NAME/infer; here, {_EXPECTED}"
        )
    raise InvalidInputError(f"the body has neither 'instances' nor 'test_keys'; {_EXPECTED}")


@cache
def _decoder(max_rows: int) -> msgspec.json.Decoder[Any]:
    """It keeps at most one row too many, where a list would grow to millions."""
    slots: Any = [(f"row{index}", Raw, Raw()) for index in range(max_rows + 1)]
    rows = msgspec.defstruct("Rows", slots, array_like=True, gc=False)
    fields: Any = [("instances", rows | None, None)]
    fields += [(name, Raw, Raw()) for name in ("test_keys", "test_name", "inputs")]
    return msgspec.json.Decoder(msgspec.defstruct("Body", fields, gc=False))
