"""Reads a message's JSON, leaving measurements and `loopback` as slices of its bytes.

msgspec reads nearly every message. It refuses a whole one for a NaN, a lone surrogate or deep nesting in a
single measurement, and the message is then cut at its commas. `json_text.repair` would not do here: it
cannot mend the nesting, and it would change `loopback`, which has to come back byte for byte.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from blocksight.core.errors import InvalidInputError
from blocksight.worker.task import NO_LOOPBACK, PayloadT

# An unclosed string runs to the end, which keeps the scan linear.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_TOKEN = re.compile(_STRING + rb"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<comma>,)", re.DOTALL)
_KEY = re.compile(rb"(%s)\s*:\s*" % _STRING, re.DOTALL)
_JSON_FAULTS = (ValueError, RecursionError)


def read_payload(body: bytes, payload_type: type[PayloadT]) -> PayloadT:
    try:
        return msgspec.json.decode(body, type=payload_type)
    except msgspec.ValidationError as error:
        raise _wrong_shape(error) from None
    except _JSON_FAULTS as error:
        fault = InvalidInputError(f"the message is not a JSON object: {error}")
    try:
        members = _members(body)
        fields = {
            field.name: _read_field(members[field.name], field.type)
            for field in msgspec.structs.fields(payload_type)
            if field.name in members
        }
        return msgspec.convert(fields, payload_type)
    except msgspec.ValidationError as error:
        raise _wrong_shape(error) from None
    except _JSON_FAULTS:
        raise fault from None


def read_loopback(body: bytes) -> msgspec.Raw:
    """The `loopback` of a message that may be wrong in every other way."""
    try:
        return _checked(_members(body)["loopback"])
    except (KeyError, *_JSON_FAULTS):
        return NO_LOOPBACK


def _wrong_shape(error: msgspec.ValidationError) -> InvalidInputError:
    return InvalidInputError(f"the message is not a valid request: {error}")


def _read_field(text: bytes, field_type: Any) -> object:
    if field_type == list[msgspec.Raw]:
        return [msgspec.Raw(item) for item in _split(text, b"[]")]
    return _checked(text) if field_type is msgspec.Raw else msgspec.json.decode(text)


def _checked(text: bytes) -> msgspec.Raw:
    json.loads(text)  # It goes into a reply, which the sender has to be able to read.
    return msgspec.Raw(text)


def _members(body: bytes) -> dict[str, bytes]:
    members = {}
    for member in _split(body.removeprefix(b"\xef\xbb\xbf").strip(), b"{}"):
        key = _KEY.match(member)
        if key is None:
            raise ValueError
        members[json.loads(key[1])] = member[key.end() :]
    return members


def _split(text: bytes, brackets: bytes) -> Iterator[bytes]:
    """Cut an array or an object at its own commas, without judging what lies between them."""
    if text[:1] + text[-1:] != brackets:
        raise ValueError
    depth, start, end = 0, 1, len(text) - 1
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "open":
            depth += 1
        elif token.lastgroup == "close" and depth:
            depth -= 1
        elif token.lastgroup and not depth:
            last = token.start() == end
            item = text[start : token.start()].strip()
            if (token.lastgroup == "close") != last or not (item or (last and start == 1)):
                raise ValueError
            if item:
                yield item
            if last:
                return
            start = token.end()
    raise ValueError
