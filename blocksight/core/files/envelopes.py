"""Takes a measurement out of a postcan's member or the API's answer."""

import re

import msgspec

_POST_START = re.compile(rb'\s*\{\s*"(?:format|content)"')
_API_KEY = b'"raw_measurement"'
# The API's other fields are short, and searching every whole row would cost a tenth of a run.
_API_KEY_WITHIN = 16 * 1024


class _Wrapper(msgspec.Struct, gc=False):
    format: str | None = None
    content: msgspec.Raw = msgspec.Raw()
    raw_measurement: str | None = None
    measurement_uid: str | None = None


_DECODER = msgspec.json.Decoder(_Wrapper)


def unwrap(document: bytes, is_post: bool = False) -> tuple[bytes, str | None]:
    """Return the measurement, and the uid that its envelope gives it. Anything else comes back as it is."""
    if not (is_post or _POST_START.match(document) or _API_KEY in document[:_API_KEY_WITHIN]):
        return document, None
    try:
        envelope = _DECODER.decode(document)
    except (ValueError, RecursionError):
        return document, None
    if envelope.raw_measurement is not None:
        return envelope.raw_measurement.encode(), envelope.measurement_uid
    if envelope.format == "json" and envelope.content:
        return bytes(envelope.content), envelope.measurement_uid
    return document, None
