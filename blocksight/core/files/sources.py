"""Turns the paths that a user names into the files to read, in a fixed order."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

STANDARD_INPUT = "-"

_TWIN_NAME = re.compile(r"(.+)\.(jsonl|tar)(?:\.gz)?")
_ARCHIVE_STEM = re.compile(r"\d{10}_[A-Z]{2}_\w+\..*")


class Source(msgspec.Struct, frozen=True):
    path: str
    name: str
    """What messages call it."""
    required: bool = True
    """False for a file found in a folder, which may be unrelated."""
    twin: "Source | None" = None
    """The JSON Lines file that by its name holds the same rows as this tar."""

    def size(self) -> int | None:
        """The bytes on disk, or None for a pipe or a file that is missing."""
        if self.path == STANDARD_INPUT or not os.path.isfile(self.path):
            return None
        return os.path.getsize(self.path) + ((self.twin and self.twin.size()) or 0)


def find_sources(paths: Iterable[Path | str]) -> list[Source]:
    return _pair_twins([source for path in paths for source in _expand(os.fspath(path))])


def _expand(path: str) -> Iterator[Source]:
    if path == STANDARD_INPUT:
        yield Source(path, "standard input")
    elif os.path.isdir(path):
        yield from _walk(path, set())
    else:
        yield Source(path, path)


def _walk(folder: str, visited: set[str]) -> Iterator[Source]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        yield Source(folder, folder)  # Reading it fails in turn, and names the cause.
        return
    for path in (os.path.join(folder, name) for name in names if not name.startswith(".")):
        if os.path.isdir(path):
            yield from _walk(path, visited)
        elif os.path.isfile(path) or not os.path.exists(path):
            yield Source(path, path, required=False)


def _pair_twins(sources: list[Source]) -> list[Source]:
    paired: list[Source] = []
    waiting: dict[tuple[str, str, str], int] = {}
    for source in sources:
        folder, name = os.path.split(source.path)
        if parts := _TWIN_NAME.fullmatch(name):
            stem, kind = parts.groups()
            # The archive's names are unique, so its twins are twins in whichever folders they lie.
            scope = "" if _ARCHIVE_STEM.fullmatch(stem) else os.path.abspath(folder)
            index = waiting.pop((scope, stem, "jsonl" if kind == "tar" else "tar"), None)
            if index is not None:
                tar, lines = (source, paired[index]) if kind == "tar" else (paired[index], source)
                paired[index] = msgspec.structs.replace(tar, twin=lines)
                continue
            waiting[scope, stem, kind] = len(paired)
        paired.append(source)
    return paired
