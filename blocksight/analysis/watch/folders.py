"""Finds the files that are new or changed, at a cost that hardly grows with the files that are neither."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

# A file that changed this lately may still grow. Older ones take turns to be looked at.
_RECENT_SECONDS, _TURNS_A_ROUND = 60, 2000
# A file system's clock can be this coarse, so a folder may change again and keep its time.
_CLOCK_SECONDS = 2


@dataclass
class _Listing:
    stamp: int | None = None
    files: set[tuple[str, int]] = field(default_factory=set)
    """Each name with its inode, which shows that a file was replaced."""
    folders: list[str] = field(default_factory=list)


class FolderScanner:
    def __init__(self, roots: Sequence[str], left_out: str) -> None:
        self._roots, self._left_out = roots, os.path.realpath(left_out)
        self._listings: dict[str, _Listing] = {}
        self._recent: set[str] = set()
        self._turns: deque[str] = deque()
        self._stats: dict[str, tuple[int, int]] = {}

    def scan(self) -> tuple[dict[str, tuple[int, int]], list[str]]:
        """The size and time in nanoseconds of each file that changed since the last scan, and those gone."""
        listings: dict[str, _Listing] = {}
        visited = {self._left_out}
        suspects = {path for root in self._roots for path in self._walk(root, listings, visited)}
        self._listings = listings
        turn = {self._turns.popleft() for _ in range(min(len(self._turns), _TURNS_A_ROUND))}
        suspects |= turn | self._recent
        changed, gone, now = {}, [], time.time()
        self._recent = set()
        for path in suspects:
            known = self._stats.get(path)
            try:
                stat = os.stat(path)
            except OSError:
                gone += [path] * bool(self._stats.pop(path, None))
                continue
            if known is None or path in turn:
                self._turns.append(path)
            if known != (stat.st_size, stat.st_mtime_ns):
                changed[path] = self._stats[path] = stat.st_size, stat.st_mtime_ns
            if 0 <= now - stat.st_mtime < _RECENT_SECONDS:
                self._recent.add(path)
        return changed, gone

    def _walk(self, path: str, listings: dict[str, _Listing], visited: set[str]) -> Iterator[str]:
        """The files that have entered or left a folder. Like `classify`, it leaves out hidden ones."""
        if not os.path.isdir(path):
            yield path
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            before = self._listings.get(path, _Listing())
            listings[path] = listing = _list(path, before)
            if listing is not before:
                yield from (os.path.join(path, name) for name, _ in listing.files ^ before.files)
            for name in listing.folders:
                yield from self._walk(os.path.join(path, name), listings, visited)


def _list(folder: str, before: _Listing) -> _Listing:
    try:
        stat = os.stat(folder)
        if stat.st_ctime_ns == before.stamp:
            return before
        listing = _Listing(stat.st_ctime_ns if time.time() - stat.st_ctime > _CLOCK_SECONDS else None)
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.is_file():
                    listing.files.add((entry.name, entry.inode()))
                elif entry.is_dir():
                    listing.folders.append(entry.name)
    except OSError as error:
        logger.warning("Cannot list %s: %s.", folder, error.strerror)
        return before
    return listing
