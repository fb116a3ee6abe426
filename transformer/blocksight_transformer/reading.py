"""Decodes a document as a measurement of the test that it names."""

import re
from functools import cache

import msgspec
import numpy as np

from blocksight.core.json_text import repair
from blocksight.core.schema import Document
from blocksight_transformer.measurement import Measurement, UnreadableError
from blocksight_transformer.nettests import Nettest, nettests

USUAL_TEST = "web_connectivity"
"""Probes write a test's name after its keys, so a row is decoded as this test before its name is known."""

MOST_VALUES = 200_000
"""Three bytes of "{}," decode to a hundred, so values are counted first. Real rows have up to 6,200."""

# Each value but the outermost follows a comma or a bracket that is outside strings.
_TOO_MANY_VALUES = re.compile(
    rb'(?:(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]){%d}+' % (MOST_VALUES + 1), re.DOTALL
)
_COUNTED_FROM_BYTES = 1 << 20
_COUNTED_AT_ONCE = 1 << 18


def read_measurement(document: Document) -> Nettest:
    """Decode one document, or raise `UnreadableError` with the cause."""
    data = document.encode(errors="replace") if isinstance(document, str) else document
    if len(data) > _COUNTED_FROM_BYTES and _commas_in(data) > MOST_VALUES and _TOO_MANY_VALUES.match(data):
        raise UnreadableError(f"The document holds more than {MOST_VALUES:,} JSON values.")
    try:
        try:
            return _decode(data)
        except ValueError:
            return _decode(repair(data))
    except RecursionError:
        raise UnreadableError("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise UnreadableError(f"The document is not valid JSON: {error}.") from None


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


# Now, so that a test's broken module stops the start, and is not taken for a bad row.
_decoders()
