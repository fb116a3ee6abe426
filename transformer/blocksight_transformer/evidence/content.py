"""Decodes headers and bodies, which come as text or as base64 objects. Damage yields less, not an error."""

import base64
import html
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec
from w3lib.encoding import html_to_unicode

from blocksight_transformer.measurement import Response, UnreadableError

# Short values take twenty times their size once decoded. Browsers refuse longer headers too.
MOST_HEADER_BYTES = 256 * 1024
# Of the body as JSON stores it. Probes keep at most 512 KiB of a page, which escapes can triple.
BODY_BYTES_READ = 2 * 1024 * 1024

_HEAD = 4_000
_IN_AN_ESCAPE = b"\\u0123456789abcdefABCDEF"
_TITLE = re.compile(r"<title[^<>]{0,200}>([^<]{0,2048}+)<", re.IGNORECASE)


class _Encoded(msgspec.Struct):
    data: str


_BODY = msgspec.json.Decoder(str | _Encoded | None)
_ANYTHING = msgspec.json.Decoder()


class Body:
    """A response's body, which is decoded when first needed, and once."""

    def __init__(self, stored: msgspec.Raw, content_type: str | None = None) -> None:
        self.stored = stored
        self._content_type = content_type

    @cached_property
    def text(self) -> str:
        """As a browser would decode it."""
        return self._as_text(self._decoded, BODY_BYTES_READ)

    @property
    def length(self) -> int:
        """In bytes as they were sent, which is how the control counts."""
        body = self._decoded
        if isinstance(body, _Encoded):
            return len(body.data.rstrip("=")) * 3 // 4
        return len(self.text) if self.text.isascii() else len(self.text.encode())

    @cached_property
    def title(self) -> str:
        """Nearly always near the top, which spares decoding the rest."""
        if len(self.stored) > _HEAD:
            is_text = memoryview(self.stored)[0] == ord('"')
            head = _decode(_first(self.stored, _HEAD), _BODY) if is_text else self._decoded
            if title := title_of(self._as_text(head, _HEAD)):
                return title
        return title_of(self.text)

    @cached_property
    def _decoded(self) -> str | _Encoded | None:
        body: str | _Encoded | None = _decode(_first(self.stored, BODY_BYTES_READ), _BODY)
        return body

    def _as_text(self, body: str | _Encoded | None, most: int) -> str:
        return (
            _from_base64(body.data[:most], self._content_type) if isinstance(body, _Encoded) else body or ""
        )


def _first(raw: msgspec.Raw, limit: int) -> msgspec.Raw | bytes:
    if len(raw) > limit and memoryview(raw)[0] == ord('"'):
        return bytes(memoryview(raw)[:limit]).rstrip(_IN_AN_ESCAPE) + b'"'
    return raw


def decode_raw(raw: msgspec.Raw) -> Any:
    """For headers and titles, whose shape varies."""
    if len(raw) > MOST_HEADER_BYTES:
        raise UnreadableError(f"A response's headers or title are over {MOST_HEADER_BYTES // 1024} KiB.")
    return _decode(raw, _ANYTHING)


def text_of(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and isinstance(value[0], str):
        return value[0]
    if isinstance(value, dict) and isinstance(value.get("data"), str):
        return _from_base64(value["data"], None)
    return None


def _decode(stored: msgspec.Raw | bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    try:
        try:
            return decoder.decode(stored)
        except UnicodeDecodeError:
            return decoder.decode(bytes(stored).decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _from_base64(data: str, content_type: str | None) -> str:
    try:
        return html_to_unicode(content_type, base64.b64decode(data + "=="))[1]
    except ValueError:
        return ""


def decode_headers(raw: msgspec.Raw) -> dict[str, str]:
    """Headers by lower-case name, from an object or a list of pairs."""
    decoded = decode_raw(raw)
    if isinstance(decoded, dict):
        pairs: Iterable[tuple[str, Any]] = decoded.items()
    elif isinstance(decoded, list):
        pairs = [(str(pair[0]), pair[1]) for pair in decoded if isinstance(pair, list) and len(pair) == 2]
    else:
        return {}
    return {name.lower(): value if type(value) is str else text_of(value) or "" for name, value in pairs}


def response_headers(response: Response) -> dict[str, str]:
    return decode_headers(response.headers) or decode_headers(response.headers_list)


def title_of(body: str) -> str:
    found = _TITLE.search(body)
    return plain(found[1]) if found else ""


def plain(text: str) -> str:
    try:
        text = html.unescape(text)
    except ValueError:  # A character reference with more digits than int() takes.
        text = text.replace("&", " ")
    return " ".join(text.casefold().split())
