"""Reads files, folders and standard input."""

import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from blocksight.core.files.entry import Damage, Entry, Skipped
from blocksight.core.files.sources import STANDARD_INPUT, Source, find_sources
from blocksight.core.files.unpack import Item, unpack

OnBytes = Callable[[int], object]


def read_documents(paths: Iterable[Path | str]) -> Iterator[Entry | Damage]:
    """Yield every row of every file in order. A bad file yields its whole rows and a `Damage`."""
    for source in find_sources(paths):
        yield from (item for item in read_source(source) if not isinstance(item, Skipped))


def read_source(source: Source, on_bytes: OnBytes | None = None) -> Iterator[Item]:
    """Read one file; of its twin, only the rows that it lacks. `on_bytes` hears of each read from disk."""
    if source.twin is None:
        yield from _read_file(source, on_bytes)
        return
    # The tar comes first since it alone has uids. Names can mislead, so the rows themselves are matched.
    seen: Counter[int] = Counter()
    for item in _read_file(source, on_bytes):
        if isinstance(item, Entry):
            seen[_twin_key(item)] += 1
        yield item
    for item in _read_file(source.twin, on_bytes):
        if isinstance(item, Entry) and seen[key := _twin_key(item)]:
            seen[key] -= 1
        else:
            yield item


def _read_file(source: Source, on_bytes: OnBytes | None) -> Iterator[Item]:
    try:
        with (
            nullcontext(sys.stdin.buffer)
            if source.path == STANDARD_INPUT
            else open(source.path, "rb") as file
        ):
            counted = io.BufferedReader(_Counted(file, on_bytes))
            yield from unpack(source.name, counted, required=source.required)
    except OSError as error:
        yield Damage(source.name, "", error.strerror or "it cannot be read")


class _Counted(io.RawIOBase):
    """Each read is filled, so that a pipe too shows enough of its start to tell its form."""

    def __init__(self, file: Any, on_bytes: OnBytes | None) -> None:
        self._file, self._on_bytes = file, on_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        if self._on_bytes:
            self._on_bytes(size)
        return size


class _Heading(msgspec.Struct, gc=False):
    report_id: Any = None
    input: Any = None
    measurement_start_time: Any = None
    content: "_Heading | None" = None
    """A tar holds each row as it was uploaded."""


_HEADING = msgspec.json.Decoder(_Heading)


def _twin_key(entry: Entry) -> int:
    try:
        heading = _HEADING.decode(entry.document)
    except (ValueError, RecursionError):
        heading = _Heading()  # The twin of an unreadable upload is `{}`.
    return hash(repr(heading.content or heading))
