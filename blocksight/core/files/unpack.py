"""Peels one file's layers (compression, tar, JSON layout) down to its rows."""

import posixpath
import tarfile
from collections.abc import Iterator
from itertools import chain, repeat, takewhile
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from blocksight.core.files.entry import MAX_ROW_BYTES, BrokenStreamError, Damage, Entry, NotJsonError, Skipped
from blocksight.core.files.json_rows import NOT_JSON, split_documents

Item = Entry | Damage | Skipped
Stream = Any
"""A buffered binary file, with `peek` and `read1`."""

# A read that meets damage loses its output, so a file starts with small ones. Large ones are faster.
_SMALL_READ, _SMALL_READS, _LARGE_READ = 32 * 1024, 32, 128 * 1024
_MAX_LAYERS = 6
_GZIP_START, _LZ4_START = b"\x1f\x8b", b"\x04\x22\x4d\x18"
# lz4 raises RuntimeError.
_FAULTS: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, RuntimeError)
_ZIP_START = b"PK\x03\x04"
_PACKED_SUFFIXES = (".gz", ".tgz", ".lz4", ".tar")
_PROMISING_SUFFIXES = {".json", ".jsonl", ".ndjson", ".post", ".tar", ".tgz"}
_NOTES_SUFFIXES = {".md5", ".sha1", ".sha256", ".sha512", ".asc", ".sig", ".txt", ".log", ".csv", ".md"}


def unpack(source: str, file: Stream, *, required: bool, depth: int = 0) -> Iterator[Item]:
    """Yield a file's rows. One that holds no JSON is damage if `required` or so named, and else skipped."""
    last = ""
    try:
        for item in _contents(source, file, depth):
            if isinstance(item, Entry) and item.source == source:
                last = f"after {item.place}"
            yield item
    except BrokenStreamError as error:
        suffixes = PurePosixPath(source.lower()).suffixes
        promised = _PROMISING_SUFFIXES.intersection(suffixes) and suffixes[-1] not in _NOTES_SUFFIXES
        unrelated = isinstance(error, NotJsonError) and not (required or promised)
        yield Skipped(source) if unrelated else Damage(source, error.place or last, error.cause)
    except _FAULTS as error:
        yield Damage(source, last, _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "the compressed data is cut short"
    return getattr(error, "strerror", None) or "the compressed data is corrupt"


def _contents(source: str, stream: Stream, depth: int) -> Iterator[Item]:
    head = stream.peek(tarfile.BLOCKSIZE)
    if depth > _MAX_LAYERS:
        raise BrokenStreamError(f"it is packed more than {_MAX_LAYERS} layers deep")
    if depth == 0 and source.endswith(_PACKED_SUFFIXES) and not head:
        raise BrokenStreamError("the file is empty")
    if head.startswith(_GZIP_START):
        yield from _contents(source, igzip.open(stream), depth + 1)  # type: ignore[no-untyped-call]
    elif head.startswith(_LZ4_START):
        import lz4.frame  # Only OONI's oldest files need it.

        yield from _contents(source, lz4.frame.open(stream), depth + 1)
    elif head[257:263] in (b"ustar\0", b"ustar "):
        yield from _tar_rows(source, stream, depth + 1)
    elif head.startswith(_ZIP_START):
        raise NotJsonError(NOT_JSON)  # An uncompressed one would pass for JSON Lines, less its first row.
    else:
        sizes = chain(repeat(_SMALL_READ, _SMALL_READS), repeat(_LARGE_READ))
        for line, document in split_documents(takewhile(bool, map(stream.read1, sizes))):
            yield _entry(document, None, source, f"line {line}")


def _entry(document: bytes, uid: str | None, source: str, place: str) -> Entry:
    if len(document) > MAX_ROW_BYTES:
        return Entry(b"{}", uid, source, place, f"The row is larger than {MAX_ROW_BYTES >> 20} MiB.")
    return Entry(document, uid, source, place)


def _tar_rows(source: str, stream: Stream, depth: int) -> Iterator[Item]:
    """A member's own damage leaves the members after it readable; damage to the tar does not."""
    place, found = "", False
    try:
        for name, size, content in _members(stream):
            place, (stem, suffix) = f"member {name}", posixpath.splitext(posixpath.basename(name))
            if stem.startswith("."):
                continue
            if suffix == ".post":
                found = True
                yield _entry(content.read(min(size, MAX_ROW_BYTES + 1)), stem, source, place)
            else:
                for item in unpack(f"{source}/{name}", content, required=False, depth=depth):
                    found |= not isinstance(item, Skipped)
                    yield item
            place = f"after {place}"
    except (tarfile.TarError, ValueError) as error:
        raise BrokenStreamError("the tar is corrupt or cut short", place) from error
    if not found:
        raise NotJsonError("the tar holds no JSON")


def _members(stream: Stream) -> Iterator[tuple[str, int, Stream]]:
    """Each regular file of a tar, or of several tars joined."""
    blocks: Any = _Blocks(stream)
    while stream.peek(1):
        with tarfile.TarFile(fileobj=blocks) as tar:
            for member in tar:
                tar.members.clear()  # type: ignore[attr-defined]  # Or memory grows with each member.
                if member.isfile():
                    yield member.name, member.size, tar.extractfile(member)
        # tarfile takes a missing or corrupt header for the end, and reports no loss.
        if blocks.last != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError


class _Blocks:
    """A stream as tarfile reads it, which is only forward, and what was read last."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._position, self.last = stream, 0, b""

    def read(self, size: int) -> bytes:
        try:
            self.last = self._stream.read(size)
        except _FAULTS as error:
            raise tarfile.ReadError from error  # Not the fault of the member that is being read.
        self._position += len(self.last)
        return self.last

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError
        while self._position < position and self.read(min(position - self._position, _LARGE_READ)):
            pass

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return False
