"""Reading a request's body within the limits, and compressing a reply's."""

import asyncio

from fastapi import Request
from isal import isal_zlib

from blocksight.core.errors import InvalidInputError
from blocksight.serving.admission import Admission
from blocksight.serving.call import Call

_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_GZIP_START = b"\x1f"
_SEND_AS_IS = "with curl, send it with --data-binary, since -d changes it"
_INFLATE_STEP = 1 << 20
_WORTH_COMPRESSING = 1 << 14


def header_number(call: Call, name: str) -> int | None:
    if (text := call.headers.get(name)) is None:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise InvalidInputError(f"the header {name} must be a number of bytes")
    return int(text)


async def read_body(request: Request, call: Call, admission: Admission) -> bytearray:
    await admission.expect(call, header_number(call, "content-length") or 0)
    encoding = call.headers.get("content-encoding", "").lower()
    inflater = None if encoding in ("", "identity") else _Inflater(encoding)
    body = bytearray()
    received, more = 0, True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise asyncio.CancelledError
        chunk, more = message["body"], message["more_body"]
        if not received and not inflater and chunk.startswith(_GZIP_START):  # A .gz file, sent as it is.
            inflater = _Inflater("gzip")
        received += len(chunk)
        admission.check_size(received)
        admission.reserve(call, received)
        if inflater and chunk:
            await inflater.feed(chunk, body, call, admission)
        else:
            body += chunk
    if inflater and not inflater.stream.eof:
        raise InvalidInputError(f"the {inflater.encoding} body is cut short; {_SEND_AS_IS}")
    return body


class _Inflater:
    """`gzip.decompress` has no limit on its output, and 64 KB can swell to 64 MB."""

    def __init__(self, encoding: str) -> None:
        if encoding not in _WINDOW_BITS:
            raise InvalidInputError("Content-Encoding must be gzip, deflate or identity")
        self.encoding = encoding
        self.stream = isal_zlib.decompressobj(_WINDOW_BITS[encoding])

    async def feed(self, chunk: bytes, body: bytearray, call: Call, admission: Admission) -> None:
        """Inflate in steps, so that a small body cannot swell past the limits or hold up the event loop."""
        more = True
        while more:
            if self.stream.eof:  # A gzip file may hold several members.
                self.stream = isal_zlib.decompressobj(_WINDOW_BITS[self.encoding])
            try:
                piece = self.stream.decompress(chunk, _INFLATE_STEP)
            except isal_zlib.error:  # type: ignore[misc]
                raise InvalidInputError(f"the body is not valid {self.encoding}; {_SEND_AS_IS}") from None
            admission.check_size(len(body) + len(piece))
            admission.reserve(call, len(body) + len(piece))
            body += piece
            chunk = self.stream.unused_data if self.stream.eof else self.stream.unconsumed_tail
            if more := bool(chunk) or (len(piece) == _INFLATE_STEP and not self.stream.eof):
                await asyncio.sleep(0)


def compress(body: bytes, accepted: str) -> tuple[bytes, str | None]:
    """Libraries offer a list of encodings by default; a caller that names just one really wants it."""
    if accepted not in ("gzip", "deflate"):
        offered = [offer.strip() for offer in accepted.split(",")] if len(body) >= _WORTH_COMPRESSING else []
        if "gzip" not in offered:
            return body, None
        accepted = "gzip"
    return isal_zlib.compress(body, 1, _WINDOW_BITS[accepted]), accepted
