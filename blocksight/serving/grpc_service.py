"""The gRPC API on `grpc.aio`: v2's inference service, grpc.health.v1 and reflection."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from grpc.aio import ServicerContext
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from blocksight.core.errors import BlocksightError, DeadlineError, InvalidInputError, NotFoundError
from blocksight.serving import grpc_codec, messages, outcomes
from blocksight.serving.call import Call
from blocksight.serving.data_plane import DataPlane
from blocksight.serving.grpc_uploads import GrpcUploads

HEALTH_SERVICE = "grpc.health.v1.Health"
LIVENESS_SERVICE = "liveness"

_MOST_WAITING_CALLS = 3000
_WATCH_POLL_SECONDS = 0.1
_CANCELLATION_LAG_SECONDS = 0.25


async def start_grpc_server(plane: DataPlane, address: str) -> grpc.aio.Server:
    settings = plane.settings
    max_message_bytes = int(min(settings.max_request_bytes, grpc_codec.largest_request(plane.contract)))
    options = {
        "grpc.so_reuseport": 0,
        "grpc.max_receive_message_length": max_message_bytes,
        "grpc.enable_channelz": 0,
        # Past 1,000 waiting calls gRPC would answer CANCELLED, which no client takes for overload.
        "grpc.server.max_pending_requests": _MOST_WAITING_CALLS,
        "grpc.server.max_pending_requests_hard_limit": _MOST_WAITING_CALLS,
        # By default a client that pings more often than every five minutes is thrown out.
        "grpc.http2.max_ping_strikes": 0,
        # Keep the window of a call that is not being read small, or gRPC would buffer megabytes of it.
        "grpc.http2.bdp_probe": 0,
        "grpc.http2.lookahead_bytes": 1 << 16,
        "grpc.http2.max_frame_size": 1 << 18,  # Each connection keeps a buffer of about this size.
    }
    if plane.model.max_connection_age_seconds:
        options["grpc.max_connection_age_ms"] = plane.model.max_connection_age_seconds * 1000
    uploads = GrpcUploads(plane.model.concurrent_grpc_reads, plane.admission.max_bytes)
    server = grpc.aio.server(options=list(options.items()))
    GrpcService(plane, uploads).add_to(server)
    # It describes the services from protobuf's default pool, where kserve has put v2's definition.
    reflection.enable_server_reflection([messages.SERVICE, HEALTH_SERVICE, reflection.SERVICE_NAME], server)
    try:
        server.add_insecure_port(f"{f'[{address}]' if ':' in address else address}:{settings.grpc_port}")
    except RuntimeError:
        raise InvalidInputError(
            f"cannot listen on {settings.host}, port {settings.grpc_port}: it is in use or not allowed"
        ) from None
    await server.start()
    return server


class GrpcService:
    """Each method is registered as taking a stream, which lets it refuse a call before reading it."""

    def __init__(self, plane: DataPlane, uploads: GrpcUploads) -> None:
        self._plane = plane
        self._uploads = uploads
        self._last_size = 0

    def add_to(self, server: grpc.aio.Server) -> None:
        inference = {
            "ModelInfer": self._handler(self._infer),
            "ServerLive": self._handler(self._server_live),
            "ServerReady": self._handler(self._server_ready),
            "ServerMetadata": self._handler(self._server_metadata),
            "ModelReady": self._handler(self._model_ready),
            "ModelMetadata": self._handler(self._model_metadata),
        }
        health = {
            "Check": self._handler(self._check),
            "Watch": grpc.unary_stream_rpc_method_handler(self._watch),
        }
        for service, methods in ((messages.SERVICE, inference), (HEALTH_SERVICE, health)):
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
        # gRPC hands over one waiting call at a time. A registered method has a queue of its own, so a
        # probe does not wait behind a flood.
        server.add_registered_method_handlers(HEALTH_SERVICE, {"Check": health["Check"]})
        server.add_registered_method_handlers(messages.SERVICE, {"ServerLive": inference["ServerLive"]})

    def _handler(self, method: Callable[[ServicerContext], Awaitable[bytes]]) -> grpc.RpcMethodHandler:
        async def answer(_: object, context: ServicerContext) -> bytes:
            try:
                return await method(context)
            except BlocksightError as error:
                outcome = outcomes.outcome_of(error)
                context.set_code(grpc.StatusCode[outcome.grpc_code])
                context.set_details(str(error))
            if outcome is outcomes.OVERLOADED and (pause := self._plane.refusals.pause(time.monotonic())):
                await asyncio.sleep(pause)
            return b""

        return grpc.stream_unary_rpc_method_handler(answer)

    async def _infer(self, context: ServicerContext) -> bytes:
        plane, timeout = self._plane, context.time_remaining()
        with plane.admit("grpc", _metadata(context), math.inf if timeout is None else timeout) as call:
            request = await plane.decode(call, grpc_codec.decode_request, await self._read(call, context))
            await plane.find_model(request.model_name, request.model_version)
            call.model_version = request.model_version
            reply = grpc_codec.encode_reply(request.model_name, request, await plane.infer(call, request))
            call.lap("encode")
            return reply

    async def _read(self, call: Call, context: ServicerContext) -> bytes:
        def read_if_room() -> Awaitable[bytes]:
            # gRPC does not announce a message's size, so assume that each is as large as the previous one.
            self._plane.admission.check_room(call, self._last_size * self._uploads.recent_reads)
            return _message(context)

        data = await self._uploads.read(read_if_room, self._plane.admission.holds_huge_request)
        self._last_size = min(len(data), self._plane.admission.max_bytes // 4)
        self._plane.admission.reserve(call, len(data))
        return data

    async def _server_live(self, context: ServicerContext) -> bytes:
        return bytes(messages.ServerLiveResponse(live=True).SerializeToString())

    async def _server_ready(self, context: ServicerContext) -> bytes:
        return bytes(messages.ServerReadyResponse(ready=not self._plane.why_not_ready()).SerializeToString())

    async def _model_ready(self, context: ServicerContext) -> bytes:
        request = await self._small_request(messages.ModelReadyRequest, context)
        await self._plane.find_model(request.name, request.version)
        return bytes(messages.ModelReadyResponse(ready=not self._plane.why_not_ready()).SerializeToString())

    async def _server_metadata(self, context: ServicerContext) -> bytes:
        self._plane.authenticate(_metadata(context))
        return bytes(messages.ServerMetadataResponse(**self._plane.server_metadata).SerializeToString())

    async def _model_metadata(self, context: ServicerContext) -> bytes:
        self._plane.authenticate(_metadata(context))
        request = await self._small_request(messages.ModelMetadataRequest, context)
        metadata = await self._plane.model_metadata(request.name, request.version)
        return bytes(messages.ModelMetadataResponse(**metadata).SerializeToString())

    async def _check(self, context: ServicerContext) -> bytes:
        health = self._health((await self._small_request(HealthCheckRequest, context)).service)
        if health.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise NotFoundError(f"the services are '', '{messages.SERVICE}' and '{LIVENESS_SERVICE}'")
        return bytes(health.SerializeToString())

    async def _watch(self, request: bytes, context: ServicerContext) -> AsyncIterator[bytes]:
        service = grpc_codec.parse(HealthCheckRequest, request).service
        sent = None
        while True:
            if (health := self._health(service)) != sent:
                yield (sent := health).SerializeToString()
            if self._plane.closed:  # An open stream would hold up the server's exit.
                return
            await asyncio.sleep(_WATCH_POLL_SECONDS)

    def _health(self, service: str) -> Any:
        if service not in ("", messages.SERVICE, self._plane.model.name, LIVENESS_SERVICE):
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        serving = service == LIVENESS_SERVICE or self._plane.why_not_ready() is None
        return HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")

    async def _small_request(self, kind: Any, context: ServicerContext) -> Any:
        try:
            async with asyncio.timeout(self._plane.settings.request_timeout_seconds):
                return grpc_codec.parse(kind, await _message(context))
        except TimeoutError:
            raise DeadlineError("the request's message did not arrive in time") from None


def _metadata(context: ServicerContext) -> dict[str, Any]:
    return dict(context.invocation_metadata())


async def _message(context: ServicerContext) -> bytes:
    data: bytes = await context.read()
    if data is grpc.aio.EOF:
        # The stream of a call that is cancelled or late ends too, just before gRPC cancels this task.
        await asyncio.sleep(_CANCELLATION_LAG_SECONDS)
        raise InvalidInputError("no message arrived")
    return data
