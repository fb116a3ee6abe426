"""Bounds the memory of gRPC messages that are still arriving.

gRPC tells neither a message's size nor how much of it has arrived. It buffers 64 KiB of a call that nobody
reads, and all of one that is being read. So a few calls are read at a time. A call that finds no turn soon,
because slow uploads hold them all, is read anyway, for as long as the process's memory has room.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psutil

from blocksight.core.errors import OverloadedError
from blocksight.serving.allocator import release_free_memory
from blocksight.serving.settings import MIB

_WAIT_FOR_TURN_SECONDS = 0.25
_CHECK_MEMORY_SECONDS = 0.02
_STALLED_SECONDS = 1
_QUICK_CHANGE = 8 * MIB
_ROOM_FOR_CACHES = 32 * MIB


class GrpcUploads:
    def __init__(self, turns: int, max_bytes: int) -> None:
        self._turns = asyncio.Semaphore(turns)
        self._process = psutil.Process()
        self._max_memory = self._memory() + _ROOM_FOR_CACHES + max_bytes
        self._memory_watch: asyncio.Task[None] | None = None
        self._watched_reads = 0
        self._starts: list[float] = []

    @property
    def recent_reads(self) -> int:
        """Those under way that may yet be quick. A stalled one must not keep others out."""
        since = time.monotonic() - _STALLED_SECONDS
        return sum(start > since for start in self._starts)

    async def read(self, read: Callable[[], Awaitable[bytes]], crowded: Callable[[], bool]) -> bytes:
        """While memory is `crowded`, a call is watched even in its turn."""
        in_turn = await self._take_turn()
        self._starts.append(start := time.monotonic())
        try:
            return await (read() if in_turn and not crowded() else self._read_watched(read))
        finally:
            self._starts.remove(start)
            if in_turn:
                self._turns.release()

    async def _take_turn(self) -> bool:
        """Wait on while memory changes quickly, since a turn's holder is then large rather than slow."""
        while self._turns.locked():
            before = self._memory()
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_FOR_TURN_SECONDS):
                    return await self._turns.acquire()
            if abs(self._memory() - before) < _QUICK_CHANGE:
                return False
        return await self._turns.acquire()

    async def _read_watched(self, read: Callable[[], Awaitable[bytes]]) -> bytes:
        self._watched_reads += 1
        if self._memory_watch is None or self._memory_watch.done():
            self._memory_watch = asyncio.create_task(self._watch_memory())
        reading = asyncio.ensure_future(read())
        try:
            await asyncio.wait([reading, self._memory_watch], return_when=asyncio.FIRST_COMPLETED)
            if not reading.done():  # A small message is in its buffer already, and needs only a moment.
                await asyncio.wait([reading], timeout=_CHECK_MEMORY_SECONDS)
            if not reading.done():
                raise OverloadedError("too many bytes are arriving at once; try again shortly")
            return reading.result()
        finally:
            self._watched_reads -= 1
            reading.cancel()

    async def _watch_memory(self) -> None:
        while self._watched_reads and self._has_room():
            await asyncio.sleep(_CHECK_MEMORY_SECONDS)

    def _has_room(self) -> bool:
        if self._memory() >= self._max_memory:
            release_free_memory()
        return self._memory() < self._max_memory

    def _memory(self) -> int:
        return int(self._process.memory_info().rss)
