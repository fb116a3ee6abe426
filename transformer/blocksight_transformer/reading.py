"""Decodes a document as a measurement of the test that it names. Every way in comes through here.

OONI wraps a measurement in two ways: a probe's upload, which is also a member of the archive's tars, has it
in `content`, and the API's answer has it as a string in `raw_measurement`.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from blocksight.core.json_text import repair
from blocksight.core.schema import Document
from blocksight_transformer.measurement import Measurement, Name, UnreadableError
from blocksight_transformer.nettests import Nettest, nettests

MeasurementT = TypeVar("MeasurementT", bound=Measurement)

USUAL_TEST = "web_connectivity"
"""Probes write a test's name after its keys, so a row is decoded as this test before its name is known."""

MOST_VALUES = 200_000
"""Three bytes of "{}," decode to a hundred, so values are counted first. Real rows have up to 6,200."""

# Each value but the outermost follows a comma or a bracket that is outside strings.
_TOO_MANY_VALUES = re.compile(
    rb'(?:(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]){%d}+' % (MOST_VALUES + 1), re.DOTALL
)
_UPLOAD_START = re.compile(rb'\{\s*"(?:format|content)"')
_COUNTED_FROM_BYTES = 1 << 20
_COUNTED_AT_ONCE = 1 << 18


class _Wrapper(msgspec.Struct, gc=False):
    format: str | None = None
    content: msgspec.Raw = msgspec.Raw()
    raw_measurement: str | None = None
    measurement_uid: Name | None = None


def read_measurement(document: Document) -> Nettest:
    """Decode one document, or raise `UnreadableError` with the cause."""
    data = document.encode(errors="replace") if isinstance(document, str) else document
    if data[:2] != b'{"' and not (encoding := json.detect_encoding(bytes(data[:4]))).startswith("utf-8"):
        data = str(data, encoding, "replace").encode()
    return _read(data, _decode_unwrapping)


def unwrapped(document: bytes) -> bytes:
    """The measurement's own JSON, for a reader that wants other fields than ours."""
    try:
        wrapped = _unwrap(document)
    except (ValueError, RecursionError, UnreadableError):
        return document
    return bytes(wrapped[0]) if wrapped else document


def _read(data: bytes | memoryview, decode: Callable[[bytes | memoryview], Nettest]) -> Nettest:
    if len(data) > _COUNTED_FROM_BYTES and _commas_in(data) > MOST_VALUES and _TOO_MANY_VALUES.match(data):
        raise UnreadableError(f"The document holds more than {MOST_VALUES:,} JSON values.")
    try:
        try:
            return decode(data)
        except ValueError:
            return decode(repair(data))
    except RecursionError:
        raise UnreadableError("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise UnreadableError(f"The document is not valid JSON: {error}.") from None


def _decode_unwrapping(data: bytes | memoryview) -> Nettest:
    """A wrapper has no test_keys, so a plain row is never searched for one."""
    if _UPLOAD_START.match(data):
        # Nearly every row of the archive. This reads it in one pass, where the lines below take three.
        with suppress(msgspec.ValidationError):
            measurement: Nettest = _upload_decoder().decode(data).content
            if measurement.test_name == USUAL_TEST:
                return measurement
    try:
        measurement = _decode(data)
    except UnreadableError:
        if (wrapped := _unwrap(data)) is None:
            raise
    else:
        if getattr(measurement, "test_keys", None) is not None or (wrapped := _unwrap(data)) is None:
            return measurement
    try:
        measurement = _read(wrapped[0], _decode)
    except UnreadableError as error:
        error.measurement = _with_uid(error.measurement or Measurement(), wrapped[1])
        raise
    return _with_uid(measurement, wrapped[1])


def _with_uid(measurement: MeasurementT, uid: str | None) -> MeasurementT:
    measurement.measurement_uid = measurement.measurement_uid or uid
    return measurement


def _unwrap(data: bytes | memoryview) -> tuple[bytes | memoryview, str | None] | None:
    """The measurement in a wrapper, and the uid that the wrapper gives it."""
    try:
        wrapper = msgspec.json.decode(data, type=_Wrapper)
    except msgspec.ValidationError:
        return None
    if wrapper.raw_measurement == "":
        raise UnreadableError("This answer of OONI's API holds no measurement: ask it with full=true.")
    if wrapper.raw_measurement:
        return wrapper.raw_measurement.encode(), wrapper.measurement_uid
    if wrapper.format == "json" and wrapper.content:
        return memoryview(wrapper.content), wrapper.measurement_uid
    return None


def _commas_in(data: bytes | memoryview) -> int:
    """Inside strings too. NumPy counts several times faster than `bytes`."""
    text = np.frombuffer(data, np.uint8)
    return sum(
        int(np.count_nonzero(text[start : start + _COUNTED_AT_ONCE] == ord(",")))
        for start in range(0, len(text), _COUNTED_AT_ONCE)
    )


def _decode(data: bytes | memoryview) -> Nettest:
    try:
        usual = _decoders()[USUAL_TEST].decode(data)
    except msgspec.ValidationError:
        return _decode_as_named(data, _common_part(data))
    return usual if usual.test_name in (USUAL_TEST, None) else _decode_as_named(data, usual)


def _common_part(data: bytes | memoryview) -> Measurement:
    try:
        return msgspec.json.decode(data, type=Measurement, strict=False)
    except msgspec.ValidationError as error:
        raise _misshapen(error, None) from None


def _decode_as_named(data: bytes | memoryview, common: Measurement) -> Nettest:
    decoder = _decoders().get(USUAL_TEST if common.test_name is None else common.test_name)
    if decoder is None:
        cause = (
            f"The measurement is of the test {common.test_name!r:.60}, "
            f"and blocksight reads only {', '.join(nettests())}."
        )
        raise UnreadableError(cause, common, other_test=True)
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise _misshapen(error, common) from None


def _misshapen(error: msgspec.ValidationError, common: Measurement | None) -> UnreadableError:
    return UnreadableError(f"The document is not shaped like a measurement: {error}.", common)


@cache
def _decoders() -> dict[str, msgspec.json.Decoder[Nettest]]:
    return {name: msgspec.json.Decoder(nettest, strict=False) for name, nettest in nettests().items()}


@cache
def _upload_decoder() -> msgspec.json.Decoder[Any]:
    fields: list[Any] = [("format", Literal["json"]), ("content", nettests()[USUAL_TEST])]
    upload = msgspec.defstruct("Upload", fields, gc=False, forbid_unknown_fields=True)
    return msgspec.json.Decoder(upload, strict=False)


# Now, so that a test's broken module stops the start, and is not taken for a bad row.
_decoders()
