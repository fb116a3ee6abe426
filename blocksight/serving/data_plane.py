"""What REST and gRPC have in common: access, admission, deadlines, metadata and the record of a call."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from blocksight.core.errors import (
    BlocksightError,
    ModelError,
    NotFoundError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)
from blocksight.serving import allocator, headers, outcomes, v1_codec
from blocksight.serving.call import Call
from blocksight.serving.contract import Contract, quoted
from blocksight.serving.inference import DecodedRequest, Instances, Reply
from blocksight.serving.model import ServedModel
from blocksight.serving.payloads import to_infer_request, to_reply
from blocksight.serving.sdk import InferenceVerb
from blocksight.serving.settings import ServerSettings

logger = logging.getLogger(__name__)

DecodedT = TypeVar("DecodedT")

_DECODE_INLINE_BELOW = 1 << 18
_WAIT_FOR_UPLOADS_SECONDS, _POLL_SECONDS = 0.25, 0.05
# Refusing costs a tenth of answering, so callers who come straight back would leave no CPU for answers.
_PROMPT_REFUSALS_A_SECOND = 500
# These come in floods, and a line for each would add to the load. The metrics count them.
_UNLOGGED = (outcomes.OK, outcomes.OVERLOADED, outcomes.UNAVAILABLE, outcomes.CANCELLED)


class DataPlane:
    def __init__(self, model: ServedModel, settings: ServerSettings) -> None:
        self.model = model
        self.settings = settings
        self.metrics = model.metrics
        self.contract = Contract(model.signatures, settings.max_rows, settings.max_json_depth)
        self.max_bytes_in_flight = settings.max_bytes_in_flight or model.default_bytes_in_flight
        self.draining = False
        self.closed = False
        self.calls: set[Call] = set()
        self.bytes_in_flight = 0
        self._refusals_paced_until = 0.0
        self._token = headers.read_token(settings.token_file)
        self.server_metadata: dict[str, Any] = {
            "name": "blocksight",
            "version": version("blocksight"),
            "extensions": ["binary_tensor_data"],
        }
        self.metrics.gauge(
            "requests_in_flight", "Requests admitted and not answered.", lambda: len(self.calls)
        )
        self.metrics.gauge("bytes_in_flight", "The size of those requests.", lambda: self.bytes_in_flight)

    def why_not_ready(self) -> str | None:
        if self.draining:
            return "the server is shutting down"
        return None if self.model.ready else self.model.why_not_ready

    def authenticate(self, request_headers: Mapping[str, Any]) -> None:
        if self._token:
            headers.check_token(request_headers, self._token)

    async def find_model(self, name: str, model_version: str) -> None:
        if name != self.model.name:
            raise NotFoundError(f"model {quoted(name)} is not served here; '{self.model.name}' is")
        if model_version and model_version != self.model.version:
            await self.model.refresh()
            if self.model.version:
                _check_version(model_version, self.model.version)

    async def model_metadata(self, name: str, model_version: str) -> dict[str, Any]:
        await self.find_model(name, model_version)
        return {
            "name": name,
            "versions": [self.model.version] if self.model.version else [],
            "platform": self.model.platform,
            "inputs": self.model.get_input_types(),
            "outputs": self.model.get_output_types(),
        }

    @contextmanager
    def admit(
        self, protocol: str, request_headers: Mapping[str, Any], timeout: float = math.inf
    ) -> Iterator[Call]:
        """Hold a place for one call, and record how it ends."""
        call = Call(protocol, request_headers, self.metrics)
        outcome, failure = outcomes.OK, None
        try:
            self.authenticate(request_headers)
            if self.closed:
                raise UnavailableError("the server is shutting down")
            if len(self.calls) >= self.settings.max_requests_in_flight:
                raise OverloadedError(f"{len(self.calls)} requests are in flight; try again shortly")
            self.calls.add(call)
            call.limit(min(timeout, self.settings.request_timeout_seconds))
            yield call
        except asyncio.CancelledError:
            if not call.interruption and not call.is_late():
                outcome = outcomes.CANCELLED
                raise
            failure = call.interruption or call.deadline_error()
            outcome = outcomes.outcome_of(failure)
            raise failure from None
        except Exception as error:
            outcome, failure = outcomes.outcome_of(error), error  # type: ignore[assignment]
            if isinstance(error, BlocksightError):
                raise
            raise ModelError(outcomes.message_of(error)) from None
        finally:
            call.close()
            call.ended = True
            if call.work:
                call.work.add_done_callback(lambda _: self._release(call))
            else:
                self._release(call)
            self._record(call, outcome, failure)
            # A cycle through its traceback would keep the request's body alive.
            failure = call.interruption = None

    def _release(self, call: Call) -> None:
        self.calls.discard(call)
        self.bytes_in_flight -= call.bytes
        call.work = None

    def refusal_pause(self) -> float:
        """How long to hold back a refusal: not at all, unless they come in a flood."""
        now = time.monotonic()
        due = max(self._refusals_paced_until, now - 1) + 1 / _PROMPT_REFUSALS_A_SECOND
        self._refusals_paced_until = min(due, now + outcomes.RETRY_AFTER_SECONDS)
        # Those that leave together find the processor's caches warm.
        return max(0, self._refusals_paced_until // _POLL_SECONDS * _POLL_SECONDS - now)

    def holds_huge_request(self) -> bool:
        huge = allocator.LARGEST_REUSED_BUFFER
        return self.bytes_in_flight > huge and any(call.bytes > huge for call in self.calls)

    def check_size(self, size: int) -> None:
        if size > self.settings.max_request_bytes:
            raise TooLargeError(
                f"the request is too large; the limit is {self.settings.max_request_bytes} bytes"
            )

    def check_room(self, call: Call, size: int) -> None:
        """A request that is alone always has room, so that none under the size limit is refused for ever."""
        others = self.bytes_in_flight - call.bytes
        if others and others + size > self.max_bytes_in_flight:
            raise OverloadedError(f"{others} bytes are in flight; try again shortly")

    async def expect(self, call: Call, size: int) -> None:
        """Refuse an upload that cannot fit before it is read.

        Only bytes that have arrived take up room, or a stalled upload would keep others out. But uploads
        that cannot all fit would be refused halfway, so a new one lets those under way finish first.
        """
        self.check_size(size)
        self.check_room(call, size)
        while size >= _DECODE_INLINE_BELOW and time.monotonic() < call.started + _WAIT_FOR_UPLOADS_SECONDS:
            promised = sum(max(each.bytes, each.declared_bytes) for each in self.calls)
            if not promised or promised + size <= self.max_bytes_in_flight:
                break
            await asyncio.sleep(_POLL_SECONDS)
            self.check_room(call, size)
        call.declared_bytes = size

    def reserve(self, call: Call, size: int) -> None:
        """Count the call as at least `size` bytes, until it and its work have ended."""
        if size > call.bytes:
            self.check_room(call, size)
            if call.bytes <= allocator.LARGEST_REUSED_BUFFER < size:
                allocator.release_free_memory()  # It cannot use the freed buffers, and would come on top.
            self.bytes_in_flight += size - call.bytes
            call.bytes = size

    async def decode(
        self, call: Call, decoder: Callable[..., DecodedRequest], *arguments: Any
    ) -> DecodedRequest:
        request = await _decode(call, decoder, *arguments, self.contract)
        call.id = request.id
        self._reserve_rows(call, request.rows)
        if request.timeout:
            call.limit(request.timeout)
        return request

    async def infer(self, call: Call, request: DecodedRequest) -> Reply:
        self._check_can_answer(call)
        response, _ = await self.model(to_infer_request(self.model.name, request), call.headers)
        reply = to_reply(response)
        if call.model_version:  # The model may have been swapped while the request waited.
            _check_version(call.model_version, reply.model_version)
        call.rows = request.rows
        return reply

    async def decode_v1(self, call: Call, body: bytearray) -> dict[str, Instances]:
        instances = await _decode(call, v1_codec.decode_instances, body, self.settings)
        self.reserve(call, sum(map(len, instances.documents)))
        self._reserve_rows(call, len(instances.documents))
        return {"instances": instances}

    def _reserve_rows(self, call: Call, rows: int) -> None:
        """A row of two bytes still gets a whole result."""
        self.reserve(call, rows * self.model.least_bytes_a_row)

    async def infer_v1(self, call: Call, request: dict[str, Instances]) -> dict[str, Any]:
        self._check_can_answer(call)
        rows = len(request["instances"].documents)
        verb = InferenceVerb.EXPLAIN if call.explaining else InferenceVerb.PREDICT
        response, _ = await self.model(request, call.headers, verb)
        call.rows = rows
        return dict(response)

    def _check_can_answer(self, call: Call) -> None:
        if not self.model.ready:
            raise UnavailableError(self.model.why_not_ready)
        if call.remaining() <= 0:
            raise call.deadline_error()

    def _record(self, call: Call, outcome: outcomes.Outcome, failure: Exception | None) -> None:
        seconds = time.monotonic() - call.started
        self.metrics.requests[call.protocol, outcome].inc()
        if outcome is outcomes.OK:
            self.metrics.request_seconds[call.protocol].observe(seconds)
            self.metrics.rows.inc(call.rows)
        if outcome in _UNLOGGED and not self.settings.access_log:
            return
        tracing = call.tracing_headers()
        fields = {
            "request_id": call.id[:256] or tracing.get(headers.REQUEST_ID) or secrets.token_hex(8),
            "traceparent": tracing.get("traceparent"),
            "protocol": call.protocol,
            "outcome": outcome.name,
            "rows": call.rows,
            "bytes": call.bytes,
            "seconds": round(seconds, 6),
        }
        logger.log(
            logging.ERROR if outcome is outcomes.INTERNAL else logging.INFO,
            outcomes.message_of(failure) if failure else "inference request",
            extra=fields,
            exc_info=None if isinstance(failure, BlocksightError) else failure,
        )


async def _decode(call: Call, decoder: Callable[..., DecodedT], *arguments: Any) -> DecodedT:
    call.lap(None)
    inline = call.bytes < _DECODE_INLINE_BELOW
    decoded = decoder(*arguments) if inline else await call.in_thread(partial(decoder, *arguments))
    call.lap("decode")
    return decoded


def _check_version(asked: str, served: str) -> None:
    if asked != served:
        raise NotFoundError(f"model version {quoted(asked)} is not served here; '{served}' is")
