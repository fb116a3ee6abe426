"""A bare gRPC client, on HTTP/2 (RFC 9113). grpcio costs as much a call as the server, and copies bodies."""

import re
import socket
import struct

from benchmarks.load.connection import Body, Connection, FileBody, Reply, send_part

_DATA, _HEADERS, _RST_STREAM, _SETTINGS, _PING, _GOAWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_HEADER_TABLE_SIZE, _INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 1, 4, 5
_DEFAULT_WINDOW, _LARGEST_WINDOW = 65535, 2**31 - 1
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

# We allow the server no header table, so it spells each status out.
_STATUS = re.compile(rb"grpc-status[\x01\x02](\d\d?)")
_RESOURCE_EXHAUSTED = b"8"

_HEADER_FIELDS = [
    (b":method", b"POST"),
    (b":scheme", b"http"),
    (b":path", b"/inference.GRPCInferenceService/ModelInfer"),
    (b":authority", b"localhost"),
    (b"content-type", b"application/grpc"),
    (b"te", b"trailers"),
]
# HPACK, as real clients use it: the first call puts the fields in the table, and later calls name them.
_FIRST_HEADERS = b"".join(b"\x40%c%s%c%s" % (len(k), k, len(v), v) for k, v in _HEADER_FIELDS)
_LATER_HEADERS = bytes(0x80 | 61 + age for age in range(len(_HEADER_FIELDS), 0, -1))


def length_prefixed(message: bytes) -> bytes:
    return struct.pack(">BI", 0, len(message)) + message


def _frame_head(kind: int, flags: int, stream: int, length: int) -> bytes:
    return struct.pack(">IBI", length << 8 | kind, flags, stream)


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return _frame_head(kind, flags, stream, len(payload)) + payload


class GrpcConnection(Connection):
    def open(self) -> socket.socket:
        connected = super().open()
        self._stream = -1
        self._window = self._stream_window = self._initial_window = _DEFAULT_WINDOW
        self._max_frame = 16384
        self._reply: Reply | None = None
        self._message = b""
        self._retired = False
        settings = struct.pack(">HIHI", _HEADER_TABLE_SIZE, 0, _INITIAL_WINDOW_SIZE, _LARGEST_WINDOW)
        # 2 GiB of replies outlasts any run, so this window is never topped up.
        window = struct.pack(">I", _LARGEST_WINDOW - _DEFAULT_WINDOW)
        connected.sendall(_PREFACE + _frame(_SETTINGS, 0, 0, settings) + _frame(_WINDOW_UPDATE, 0, 0, window))
        self._read_frame()
        return connected

    def call(self, head: bytes, body: Body) -> Reply:
        """`body` is a length-prefixed message. Every call has the same headers, so `head` is unused."""
        connected = self.socket or self.open()
        self._stream += 2
        self._stream_window, self._reply, self._message = self._initial_window, None, b""
        headers = _FIRST_HEADERS if self._stream == 1 else _LATER_HEADERS
        leading = _frame(_HEADERS, _END_HEADERS, self._stream, headers)
        start = 0
        while self._reply is None:
            size = min(len(body) - start, self._window, self._stream_window, self._max_frame)
            if size > 0:
                end = start + size
                leading += _frame_head(_DATA, 0 if end < len(body) else _END_STREAM, self._stream, size)
                self._window -= size
                self._stream_window -= size
                if isinstance(body, FileBody):
                    connected.sendall(leading, socket.MSG_MORE)
                    while start < end:
                        start += send_part(connected, body, start, end - start)
                else:
                    connected.sendall(leading + body[start:end])
                    start = end
            elif leading:
                connected.sendall(leading)
            else:
                self._read_frame()
            leading = b""
        if self._retired:
            self.close()
        return self._reply

    def _read_frame(self) -> None:
        assert self.socket is not None
        length_and_kind, flags, stream = struct.unpack(">IBI", self.take(9))
        kind, payload = length_and_kind & 0xFF, self.take(length_and_kind >> 8)
        if stream == self._stream:
            self._on_stream_frame(kind, flags, payload)
        elif kind == _WINDOW_UPDATE and stream == 0:
            self._window += int.from_bytes(payload)
        elif kind == _PING and not flags & _ACK:
            self.socket.sendall(_frame(_PING, _ACK, 0, payload))
        elif kind == _SETTINGS and not flags & _ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            initial_window = settings.get(_INITIAL_WINDOW_SIZE, self._initial_window)
            self._stream_window += initial_window - self._initial_window
            self._initial_window = initial_window
            self._max_frame = settings.get(_MAX_FRAME_SIZE, self._max_frame)
            self.socket.sendall(_frame(_SETTINGS, _ACK, 0))
        elif kind == _GOAWAY:
            last_stream, error = struct.unpack_from(">II", payload)
            if error or last_stream < self._stream:
                raise ConnectionError(f"the server sent GOAWAY: {payload[8:]!r}")
            self._retired = True

    def _on_stream_frame(self, kind: int, flags: int, payload: bytes) -> None:
        if kind == _DATA:
            self._message += payload
        elif kind == _WINDOW_UPDATE:
            self._stream_window += int.from_bytes(payload)
        elif kind == _RST_STREAM:
            self._reply = Reply("failed", b"RST_STREAM %d" % int.from_bytes(payload))
        elif kind == _HEADERS and flags & _END_STREAM:
            status = _STATUS.search(payload)
            if status and status[1] == b"0":
                self._reply = Reply("answered", self._message[5:])
            else:
                refused = status and status[1] == _RESOURCE_EXHAUSTED
                self._reply = Reply("refused" if refused else "failed", payload)
