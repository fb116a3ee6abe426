"""A bare HTTP/1.1 client: a library's would cost more than the server that it measures."""

import re
import select
import socket
import time
from contextlib import suppress

from benchmarks.load.connection import TIMEOUT_SECONDS, Body, Connection, Outcome, Reply, send_part

_LENGTH = re.compile(rb"\ncontent-length: *(\d+)")
_JSON_LENGTH = re.compile(rb"\ninference-header-content-length: *(\d+)")
_OUTCOMES: dict[bytes, Outcome] = {b"200": "answered", b"429": "refused"}
_ONE_WRITE_BYTES = 1 << 16


def request_head(method: str, path: str, headers: dict[str, object]) -> bytes:
    lines = [f"{method} {path} HTTP/1.1", "host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


class RestConnection(Connection):
    _last_call = 0.0

    def call(self, head: bytes, body: Body) -> Reply:
        # An idle connection is readable only if the server has closed it.
        idle = time.monotonic() - self._last_call > 1
        if idle and self.socket is not None and _wait(self.socket, select.POLLIN, 0):
            self.close()
        self._last_call = time.monotonic()
        connected = self.socket or self.open()
        if len(body) < _ONE_WRITE_BYTES:
            connected.sendall(head + body[:])
            return self._read_reply()
        connected.sendall(head)
        sent_whole = _send_until_answered(connected, body)
        reply = self._read_reply()
        if not sent_whole:
            self.close()
        return reply

    def _read_reply(self) -> Reply:
        head = self.take_until(b"\r\n\r\n").lower()
        length = _LENGTH.search(head)
        body = self.take(int(length[1])) if length else self._read_chunks()
        if b"\nconnection: close" in head:
            self.close()
        outcome = _OUTCOMES.get(head[9:12], "failed")
        if outcome == "failed":
            body = b"HTTP %s %s" % (head[9:12], body)
        json_length = _JSON_LENGTH.search(head)
        return Reply(outcome, body, int(json_length[1]) if json_length else None)

    def _read_chunks(self) -> bytes:
        chunks = []
        while size := int(self.take_until(b"\r\n"), 16):
            chunks.append(self.take(size + 2)[:size])
        self.take(2)
        return b"".join(chunks)


def _send_until_answered(connected: socket.socket, body: Body) -> bool:
    """Like curl, stop uploading once the server has answered, as it does to refuse."""
    sent = 0
    connected.setblocking(False)
    with suppress(BrokenPipeError, ConnectionResetError):
        events = select.POLLIN | select.POLLOUT
        while sent < len(body) and _wait(connected, events, TIMEOUT_SECONDS) == select.POLLOUT:
            sent += send_part(connected, body, sent, len(body) - sent)
    connected.setblocking(True)
    return sent == len(body)


def _wait(connected: socket.socket, events: int, seconds: float) -> int:
    poller = select.poll()
    poller.register(connected, events)
    ready = poller.poll(seconds * 1000)
    return ready[0][1] if ready else 0
