"""The limits on work in flight, and the pace of refusals."""

import asyncio
import time

from blocksight.core.errors import OverloadedError, TooLargeError
from blocksight.serving.allocator import LARGEST_REUSED_BUFFER, release_free_memory
from blocksight.serving.call import Call
from blocksight.serving.outcomes import RETRY_AFTER_SECONDS
from blocksight.serving.settings import ServerSettings

_ARRIVES_AT_ONCE = 1 << 18
_WAIT_FOR_UPLOADS_SECONDS, _TICK_SECONDS = 0.25, 0.05
_PROMPT_REFUSALS_A_SECOND = 500


class Admission:
    """A call has its place and its bytes until both it and its work on a thread have ended."""

    def __init__(self, settings: ServerSettings, default_bytes: int) -> None:
        self._settings = settings
        self.max_bytes = settings.max_bytes_in_flight or default_bytes
        self.calls: set[Call] = set()
        self.bytes = 0

    def enter(self, call: Call) -> None:
        if len(self.calls) >= self._settings.max_requests_in_flight:
            raise OverloadedError(f"{len(self.calls)} requests are in flight; try again shortly")
        self.calls.add(call)

    def leave(self, call: Call) -> None:
        call.ended = True
        if work := call.work:
            call.work = None
            work.add_done_callback(lambda _: self.leave(call))
        else:
            self.calls.discard(call)
            self.bytes -= call.bytes

    async def expect(self, call: Call, size: int) -> None:
        """Refuse an upload that cannot fit before it is read.

        Only bytes that have arrived take up room, or a stalled upload would keep others out. But uploads
        that cannot all fit would be refused halfway, so a new one lets those under way finish first.
        """
        self.check_size(size)
        self.check_room(call, size)
        while size > _ARRIVES_AT_ONCE and time.monotonic() < call.started + _WAIT_FOR_UPLOADS_SECONDS:
            promised = sum(max(each.bytes, each.declared_bytes) for each in self.calls)
            if not promised or promised + size <= self.max_bytes:
                break
            await asyncio.sleep(_TICK_SECONDS)
            self.check_room(call, size)
        call.declared_bytes = size

    def check_size(self, size: int) -> None:
        if size > (limit := self._settings.max_request_bytes):
            raise TooLargeError(f"the request is too large; the limit is {limit} bytes")

    def check_room(self, call: Call, size: int) -> None:
        """A request that is alone always has room, so that none under the size limit is refused for ever."""
        others = self.bytes - call.bytes
        if others and others + size > self.max_bytes:
            raise OverloadedError(f"{others} bytes are in flight; try again shortly")

    def reserve(self, call: Call, size: int) -> None:
        """Count the call as at least `size` bytes."""
        if size > call.bytes:
            self.check_room(call, size)
            if call.bytes <= LARGEST_REUSED_BUFFER < size:
                release_free_memory()  # It cannot use the freed buffers, and would come on top of them.
            self.bytes += size - call.bytes
            call.bytes = size

    def holds_huge_request(self) -> bool:
        huge = LARGEST_REUSED_BUFFER
        return self.bytes > huge and any(call.bytes > huge for call in self.calls)


class RefusalPace:
    """A refusal costs a tenth of an answer, so callers who come straight back could take all the CPU."""

    def __init__(self) -> None:
        self._until = 0.0

    def pause(self, now: float) -> float:
        """How long to hold back the next refusal: not at all, unless they come in a flood."""
        due = max(self._until, now - 1) + 1 / _PROMPT_REFUSALS_A_SECOND
        self._until = min(due, now + RETRY_AFTER_SECONDS)
        # Those that leave together find the processor's caches warm.
        return max(0, self._until // _TICK_SECONDS * _TICK_SECONDS - now)
