"""Peels one file's layers (compression, tar, encoding, JSON layout, envelope) down to its rows."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from blocksight.core.files.entry import (
    MAX_ROW_BYTES,
    BrokenStreamError,
    Damage,
    Entry,
    NotJsonError,
    Refused,
    Skipped,
)
from blocksight.core.files.envelopes import unwrap
from blocksight.core.files.json_rows import NOT_JSON, split_documents
from blocksight.core.files.layers import Layer, as_utf8, decompressed
from blocksight.core.files.tar_members import is_tar, tar_members

Item = Entry | Damage | Skipped

_MAX_LAYERS = 6
_ZIP_START = b"PK\x03\x04"
_PACKED_SUFFIXES = (".gz", ".tgz", ".lz4", ".tar")
_PROMISING_SUFFIXES = {".json", ".jsonl", ".ndjson", ".post", ".tar", ".tgz"}
_NOTES_SUFFIXES = {".md5", ".sha1", ".sha256", ".sha512", ".asc", ".sig", ".txt", ".log", ".csv", ".md"}


def unpack(source: str, file: Layer, *, required: bool) -> Iterator[Item]:
    """Yield a file's rows. One that holds no JSON is damage if `required` or so named, and else skipped."""
    try:
        yield from _peel(source, file, 0)
    except BrokenStreamError as error:
        yield _failure(source, error, required)


def _failure(source: str, error: BrokenStreamError, required: bool) -> Damage | Skipped:
    suffixes = PurePosixPath(source.lower()).suffixes
    promised = _PROMISING_SUFFIXES.intersection(suffixes) and suffixes[-1] not in _NOTES_SUFFIXES
    if isinstance(error, NotJsonError) and not (required or promised):
        return Skipped(source)
    return Damage(source, error.place, error.cause)


def _peel(source: str, layer: Layer, depth: int) -> Iterator[Item]:
    """If the layer broke, that is the cause to name, at the place where its reader stopped."""
    try:
        yield from _contents(source, layer, depth)
    except BrokenStreamError as error:
        if layer.fault:
            raise BrokenStreamError(layer.fault, error.place) from error
        raise
    if layer.fault:
        raise BrokenStreamError(layer.fault)


def _contents(source: str, layer: Layer, depth: int) -> Iterator[Item]:
    if depth > _MAX_LAYERS:
        raise BrokenStreamError(f"it is packed more than {_MAX_LAYERS} layers deep")
    if depth == 0 and source.endswith(_PACKED_SUFFIXES) and not layer.head(1):
        raise BrokenStreamError("the file is empty")
    if inner := decompressed(layer):
        yield from _peel(source, inner, depth + 1)
    elif is_tar(layer):
        yield from _members(source, layer, depth + 1)
    elif layer.head(len(_ZIP_START)) == _ZIP_START:
        raise NotJsonError(NOT_JSON)  # An uncompressed one would pass for JSON Lines, less its first row.
    else:
        for line, document in split_documents(as_utf8(layer)):
            if isinstance(document, Refused):
                yield Entry(b"{}", None, source, f"line {line}", document.cause)
            else:
                yield Entry(*unwrap(document), source, f"line {line}")


def _members(source: str, tar: Layer, depth: int) -> Iterator[Item]:
    place, found = "", False
    try:
        for name, content in tar_members(tar):
            path = PurePosixPath(name)
            place = f"member {name}"
            if path.suffix == ".post" and not path.name.startswith("."):
                found = True
                yield _post(content, path.stem, source, place)
            elif not path.name.startswith("."):
                for item in _member_rows(f"{source}/{name}", content, depth):
                    found |= not isinstance(item, Skipped)
                    yield item
            place = f"after {place}"
    except BrokenStreamError as error:
        raise BrokenStreamError(error.cause, ", ".join(filter(None, (place, error.place)))) from error
    if not found:
        raise NotJsonError("the tar holds no JSON")


def _post(content: Layer, uid: str, source: str, place: str) -> Entry:
    post = content.head(MAX_ROW_BYTES + 1)
    if content.fault:
        raise BrokenStreamError(content.fault)
    if len(post) > MAX_ROW_BYTES:
        return Entry(b"{}", uid, source, place, Refused.too_large().cause)
    return Entry(unwrap(post, is_post=True)[0], uid, source, place)


def _member_rows(source: str, content: Layer, depth: int) -> Iterator[Item]:
    """A member's own damage leaves the members after it readable; damage to the tar does not."""
    try:
        yield from _peel(source, content, depth)
    except BrokenStreamError as error:
        if content.fault:
            raise
        yield _failure(source, error, required=False)
