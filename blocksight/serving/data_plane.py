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
    UnavailableError,
)
from blocksight.serving import headers, outcomes, v1_codec
from blocksight.serving.admission import Admission, RefusalPace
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
# These come in floods, and a line for each would add to the load. The metrics count them.
_UNLOGGED = (outcomes.OK, outcomes.OVERLOADED, outcomes.UNAVAILABLE, outcomes.CANCELLED)


class DataPlane:
    def __init__(self, model: ServedModel, settings: ServerSettings) -> None:
        self.model = model
        self.settings = settings
        self.metrics = model.metrics
        self.contract = Contract(model.signatures, settings.max_rows, settings.max_json_depth)
        self.admission = admission = Admission(settings, model.default_bytes_in_flight)
        self.refusals = RefusalPace()
        self.draining = False
        self.closed = False
        self._token = headers.read_token(settings.token_file)
        self.server_metadata: dict[str, Any] = {
            "name": "blocksight",
            "version": version("blocksight"),
            "extensions": ["binary_tensor_data"],
        }
        self.metrics.gauge(
            "requests_in_flight", "Requests admitted and not answered.", lambda: len(admission.calls)
        )
        self.metrics.gauge("bytes_in_flight", "The size of those requests.", lambda: admission.bytes)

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
            self.admission.enter(call)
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
            self.admission.leave(call)
            self._record(call, outcome, failure)
            # A cycle through its traceback would keep the request's body alive.
            failure = call.interruption = None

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
        self.admission.reserve(call, sum(map(len, instances.documents)))
        self._reserve_rows(call, len(instances.documents))
        return {"instances": instances}

    def _reserve_rows(self, call: Call, rows: int) -> None:
        """A row of two bytes still gets a whole result."""
        self.admission.reserve(call, rows * self.model.least_bytes_a_row)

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
