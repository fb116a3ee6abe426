"""The gRPC API: v2's inference service and grpc.health.v1."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from blocksight_core.errors import InvalidInputError, NotFoundError
from blocksight_core.protocol import grpc_codec, messages, outcomes
from blocksight_core.protocol.call import Call
from blocksight_core.protocol.data_plane import DataPlane

LIVENESS_SERVICE = "liveness"

_WATCH_POLL_SECONDS = 0.1
_STALLED_READ_SECONDS = 2.0

Method = Callable[[Any, Any], Awaitable[bytes]]


class GrpcService:
    def __init__(self, plane: DataPlane) -> None:
        self._plane = plane
        self._read_slots = asyncio.Semaphore(plane.model.concurrent_grpc_reads)
        self._last_size = 0

    def handlers(self) -> dict[str, dict[str, grpc.RpcMethodHandler]]:
        def unary(method: Method) -> grpc.RpcMethodHandler:
            return grpc.unary_unary_rpc_method_handler(_reporting_errors(method))

        return {
            messages.SERVICE: {
                "ServerLive": unary(self._server_live),
                "ServerReady": unary(self._server_ready),
                "ServerMetadata": unary(self._server_metadata),
                "ModelReady": unary(self._model_ready),
                "ModelMetadata": unary(self._model_metadata),
                # The same on the wire as a unary method, but a call can be refused before it is read.
                "ModelInfer": grpc.stream_unary_rpc_method_handler(_reporting_errors(self._infer)),
            },
            "grpc.health.v1.Health": {
                "Check": unary(self._check),
                "Watch": grpc.unary_stream_rpc_method_handler(self._watch),
            },
        }

    async def _infer(self, _: Any, context: Any) -> bytes:
        plane = self._plane
        with plane.admit("grpc", dict(context.invocation_metadata())) as call:
            if (remaining := context.time_remaining()) is not None:
                call.limit(remaining)
            request = await plane.decode(call, grpc_codec.decode_request, await self._read(call, context))
            await plane.find_model(request.model_name, request.model_version)
            call.model_version = request.model_version
            reply = grpc_codec.encode_reply(request.model_name, request, await plane.infer(call, request))
            call.lap("encode")
            return reply

    async def _read(self, call: Call, context: Any) -> bytes:
        """Read a few messages at a time, and none while there is no room for one like the last."""
        self._check_room(call)
        await self._read_slots.acquire()
        released = False

        def release() -> None:
            nonlocal released
            if not released:
                released = True
                self._read_slots.release()

        # A caller that stalls half-way must not keep the others waiting.
        timer = asyncio.get_running_loop().call_later(_STALLED_READ_SECONDS, release)
        try:
            self._check_room(call)
            data = await context.read()
        finally:
            timer.cancel()
            release()
        if not isinstance(data, bytes):
            raise InvalidInputError("no message arrived, or one larger than the server's limit")
        self._last_size = len(data)
        self._plane.reserve(call, len(data))
        return data

    def _check_room(self, call: Call) -> None:
        self._plane.check_room(call, self._last_size)

    async def _server_live(self, _: bytes, context: Any) -> bytes:
        return _flag(True)

    async def _server_ready(self, _: bytes, context: Any) -> bytes:
        return _flag(self._plane.why_not_ready() is None)

    async def _model_ready(self, data: bytes, context: Any) -> bytes:
        request = grpc_codec.parse(messages.ModelRequest, data)
        await self._plane.find_model(request.name, request.version)
        return await self._server_ready(data, context)

    async def _server_metadata(self, _: bytes, context: Any) -> bytes:
        self._plane.authenticate(dict(context.invocation_metadata()))
        return bytes(messages.ServerMetadataResponse(**self._plane.server_metadata).SerializeToString())

    async def _model_metadata(self, data: bytes, context: Any) -> bytes:
        self._plane.authenticate(dict(context.invocation_metadata()))
        request = grpc_codec.parse(messages.ModelRequest, data)
        metadata = await self._plane.model_metadata(request.name, request.version)
        return bytes(messages.ModelMetadataResponse(**metadata).SerializeToString())

    async def _check(self, data: bytes, context: Any) -> bytes:
        health = self._health(grpc_codec.parse(HealthCheckRequest, data).service)
        if health.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise NotFoundError(f"the services are '', '{messages.SERVICE}' and '{LIVENESS_SERVICE}'")
        return bytes(health.SerializeToString())

    async def _watch(self, data: bytes, context: Any) -> None:
        try:
            service = grpc_codec.parse(HealthCheckRequest, data).service
        except InvalidInputError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        sent = None
        while True:
            if (health := self._health(service)) != sent:
                await context.write((sent := health).SerializeToString())
            if self._plane.closed:  # An open stream would hold up the server's exit.
                return
            await asyncio.sleep(_WATCH_POLL_SECONDS)

    def _health(self, service: str) -> Any:
        if service not in ("", messages.SERVICE, self._plane.model.name, LIVENESS_SERVICE):
            return HealthCheckResponse(status="SERVICE_UNKNOWN")
        serving = service == LIVENESS_SERVICE or self._plane.why_not_ready() is None
        return HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")


def _flag(value: bool) -> bytes:
    return bytes(messages.Flag(value=value).SerializeToString())


def _reporting_errors(method: Method) -> Method:
    async def handle(request: Any, context: Any) -> bytes:
        try:
            return await method(request, context)
        except Exception as error:
            context.set_code(grpc.StatusCode[outcomes.outcome_of(error).grpc_code])
            context.set_details(outcomes.message_of(error))
            return b""

    return handle
