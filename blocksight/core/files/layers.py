"""A file's layers (disk, compression, text encoding), each as a file object over the one below."""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Callable
from typing import Any

import lz4.frame

READ_BYTES = 64 * 1024
# A read that meets corrupt data loses its output, so this is the most that is lost before the damage.
_INFLATE_BYTES = 16 * 1024

# isal would save 0.2 ms a row, but it drops the output of a read that meets a cut: 2 whole rows in a trial.
_DECOMPRESSORS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"\x04\x22\x4d\x18": ("lz4", lz4.frame.open),
}


class Layer(io.RawIOBase):
    """A stream that shows its start, and that ends where it breaks, keeping the cause in `fault`.

    A buffered reader drops what it holds when a read raises. This way every reader above sees a short file.
    """

    def __init__(
        self,
        read: Callable[[int], bytes],
        form: str = "",
        below: "Layer | None" = None,
        read_bytes: int = READ_BYTES,
    ) -> None:
        self._read, self._read_bytes = read, read_bytes
        self._form, self._below = form, below
        self._fault: str | None = None
        self._ended = False
        self._unread = bytearray()

    @property
    def fault(self) -> str | None:
        """The lowest layer's, since a cut there looks like a cut in each layer above."""
        return (self._below and self._below.fault) or self._fault

    def head(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left, without consuming them."""
        while len(self._unread) < size and not self._ended:
            self._unread += self._next()
        return bytes(memoryview(self._unread)[:size])

    def buffered(self) -> io.BufferedReader:
        return io.BufferedReader(self, READ_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._unread or self._ended):
            self._unread += self._next()
        size = min(len(buffer), len(self._unread))
        buffer[:size] = memoryview(self._unread)[:size]
        del self._unread[:size]
        return size

    def _next(self) -> bytes:
        data = b""
        try:
            data = self._read(self._read_bytes)
        except (EOFError, tarfile.ReadError):
            self._fault = f"the {self._form} is cut short"
        except (gzip.BadGzipFile, zlib.error, RuntimeError):  # lz4 raises the last.
            self._fault = f"the {self._form} is corrupt here or earlier"
        except OSError as error:
            self._fault = error.strerror or "it cannot be read"
        self._ended = not data
        return data


def decompressed(layer: Layer) -> Layer | None:
    """None if the layer is neither gzip nor lz4."""
    for magic, (name, open_compressed) in _DECOMPRESSORS.items():
        if layer.head(len(magic)) == magic:
            return Layer(open_compressed(layer.buffered()).read1, f"{name} data", layer, _INFLATE_BYTES)
    return None


def as_utf8(layer: Layer) -> Layer:
    """UTF-8 is left as it is: a row with stray bytes is repaired only if its decoder refuses it."""
    encoding = json.detect_encoding(layer.head(4))
    if encoding.startswith("utf-8"):
        return layer
    text = io.TextIOWrapper(layer.buffered(), encoding, "replace", newline="")
    return Layer(lambda size: text.read(size).encode(), "text", layer)
