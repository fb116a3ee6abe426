"""BYTES elements that are still JSON strings. Unescaping them is costly, so it is left to their reader."""

import msgspec

from blocksight.core.json_text import repair

_decode = msgspec.json.Decoder(str).decode


class JsonStrings(list[memoryview]):
    """Each is a valid JSON string with its quotes, though not always valid UTF-8."""


def unquote(string: bytes | memoryview) -> bytes:
    try:
        return _decode(string).encode()
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _decode(repair(string)).encode()
