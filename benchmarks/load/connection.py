"""What the REST and gRPC clients share."""

import mmap
import os
import socket
import struct
from typing import IO, Literal, NamedTuple

from blocksight.core.ports import LOOPBACK

# Longer than the servers' own time-out, so that their answer comes first.
TIMEOUT_SECONDS = 40

Outcome = Literal["answered", "refused", "failed"]


class FileBody(mmap.mmap):
    """A large body in a memory file, which is sent without a copy: the generator may share a core."""

    file: IO[bytes]

    @classmethod
    def holding(cls, content: bytes) -> "FileBody":
        file = os.fdopen(os.memfd_create("body"), "w+b")
        file.write(content)
        file.flush()
        body = cls(file.fileno(), 0)
        body.file = file
        return body


Body = bytes | FileBody


def send_part(connected: socket.socket, body: Body, start: int, size: int) -> int:
    """Return how many of these bytes were sent."""
    if isinstance(body, FileBody):
        return os.sendfile(connected.fileno(), body.file.fileno(), start, size)
    return connected.send(memoryview(body)[start : start + size])


class Reply(NamedTuple):
    outcome: Outcome
    body: bytes
    json_length: int | None = None
    """Where binary tensors start in a REST reply."""


class Connection:
    """One request at a time. After `close` the next request connects again."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.socket: socket.socket | None = None
        self.received = b""

    def open(self) -> socket.socket:
        self.socket = socket.create_connection((LOOPBACK, self.port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # With a time-out of its own, Python would poll before every call.
        self.socket.settimeout(None)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self.socket.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", TIMEOUT_SECONDS, 0))
        self.received = b""
        return self.socket

    def close(self) -> None:
        if self.socket is not None:
            self.socket.close()
            self.socket = None

    def receive_more(self) -> None:
        assert self.socket is not None
        more = self.socket.recv(1 << 16)
        if not more:
            raise ConnectionError("the server closed the connection")
        self.received += more

    def take(self, count: int) -> bytes:
        while len(self.received) < count:
            self.receive_more()
        taken, self.received = self.received[:count], self.received[count:]
        return taken

    def take_until(self, end: bytes) -> bytes:
        while (position := self.received.find(end)) < 0:
            self.receive_more()
        return self.take(position + len(end))
