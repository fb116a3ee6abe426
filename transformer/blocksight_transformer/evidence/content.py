"""Decodes headers and bodies, which come as text or as base64 objects. Damage yields less, not an error."""

import base64
import html
import re
from typing import Any

import msgspec

from blocksight_transformer.measurement import Response

_CHARSET = re.compile(rb"charset=[\"']?([\w-]{1,20})", re.IGNORECASE)
_TITLE = re.compile(r"<title[^<>]{0,200}>([^<]{0,512})", re.IGNORECASE)
# An unclosed element runs to the end, which keeps the search linear.
_MARKUP = re.compile(
    r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL
)


def decode_raw(raw: msgspec.Raw) -> Any:
    try:
        try:
            return msgspec.json.decode(raw)
        except UnicodeDecodeError:
            return msgspec.json.decode(bytes(raw).decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def text_of(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and isinstance(value[0], str):
        return value[0]
    if not isinstance(value, dict) or not isinstance(value.get("data"), str):
        return None
    try:
        data = base64.b64decode(value["data"] + "==")
    except ValueError:
        return None
    declared = _CHARSET.search(data, 0, 4096)
    try:
        text = data.decode(declared[1].decode() if declared else "utf-8", errors="replace")
    except (LookupError, ValueError):
        return data.decode(errors="replace")
    # A page may declare a codec that yields lone surrogates.
    return text.encode(errors="replace").decode()


def decode_headers(raw: msgspec.Raw) -> dict[str, str]:
    """Headers by lower-case name, from an object or a list of pairs."""
    decoded = decode_raw(raw)
    if isinstance(decoded, dict):
        pairs = list(decoded.items())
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


def visible_text(body: str) -> str:
    return plain(_MARKUP.sub(" ", body))


def plain(text: str) -> str:
    try:
        text = html.unescape(text)
    except ValueError:  # A character reference with more digits than int() takes.
        text = text.replace("&", " ")
    return " ".join(text.casefold().split())
