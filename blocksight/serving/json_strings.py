"""BYTES elements that are still JSON strings. Unescaping them is costly, so it is left to their reader."""

import io

import msgspec

from blocksight.core.json_text import repair, repaired_blocks

_decode = msgspec.json.Decoder(str).decode
# As a `str`, a text with one emoji takes four times its size.
_WHOLE_BELOW = 1 << 22


class JsonStrings(list[memoryview]):
    """Each is a valid JSON string with its quotes, though not always valid UTF-8."""


def unquote(string: bytes | memoryview) -> bytes:
    if len(string) < _WHOLE_BELOW:
        try:
            return _decode(string).encode()
        except (msgspec.DecodeError, UnicodeDecodeError):
            return _decode(repair(string)).encode()
    text = io.BytesIO()
    for block in repaired_blocks(memoryview(string)[1:-1], in_string=True):
        text.write(_decode(b'"%s"' % block).encode())
    return text.getvalue()
