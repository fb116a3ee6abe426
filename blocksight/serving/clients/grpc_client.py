"""The v2 client for gRPC, on grpc.aio. KServe's own cannot share a process with tritonclient."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import grpc

from blocksight.core.errors import BlocksightError, DeadlineError, UnavailableError
from blocksight.serving import grpc_codec, messages, outcomes
from blocksight.serving.clients.address import UNTRUSTED, Address
from blocksight.serving.clients.client import CallOptions
from blocksight.serving.inference import Output, Reply
from blocksight.serving.replies import printable

_REOPEN_SECONDS = 1.0
_OPTIONS = {
    # A headless Service resolves to every pod.
    "grpc.lb_policy_name": "round_robin",
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.service_config_disable_resolution": 1,
    # The default grows to two minutes, long after the predictor is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": 64 << 20,
}


class GrpcClient:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._open()

    async def infer(
        self, tensors: Mapping[str, Output], outputs: Sequence[str], options: CallOptions
    ) -> Reply:
        request = grpc_codec.encode_request(
            options.model_name, tensors, outputs, options.model_version, options.request_id
        )
        return grpc_codec.decode_reply(await self._call("ModelInfer", request, options))

    async def check_ready(self, options: CallOptions) -> None:
        request = messages.ModelReadyRequest(name=options.model_name).SerializeToString()
        reply = await self._call("ModelReady", request, options)
        if not grpc_codec.parse(messages.ModelReadyResponse, reply).ready:
            raise UnavailableError("it has no model, or is shutting down")

    async def versions(self, options: CallOptions) -> list[str]:
        request = messages.ModelMetadataRequest(name=options.model_name).SerializeToString()
        reply = await self._call("ModelMetadata", request, options)
        return list(grpc_codec.parse(messages.ModelMetadataResponse, reply).versions)

    def look_for_other_pods(self) -> None:
        """A connected channel never resolves its name again. The old one closes after its last call."""
        connected = self._channel.get_state() == grpc.ChannelConnectivity.READY
        if connected and time.monotonic() - self._opened > _REOPEN_SECONDS:
            self._open()

    async def close(self) -> None:
        await self._channel.close()

    def _open(self) -> None:
        target = f"dns:///{self._address.endpoint}"
        options = [*_OPTIONS.items(), ("grpc.default_authority", self._address.authority)]
        if self._address.tls:
            self._channel = grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(), options)
        else:
            self._channel = grpc.aio.insecure_channel(target, options)
        self._opened = time.monotonic()

    async def _call(self, method: str, request: bytes, options: CallOptions) -> bytes:
        channel = self._channel  # Held, so that it outlives its replacement for as long as this call does.
        call = channel.unary_unary(f"/{messages.SERVICE}/{method}")
        try:
            return bytes(
                await call(request, timeout=options.timeout, metadata=tuple(options.headers.items()))
            )
        except grpc.RpcError as failure:
            raise _to_error(failure) from None


def _to_error(failure: Any) -> BlocksightError:
    error = outcomes.error_for_grpc(failure.code().name, printable(failure.details() or failure.code().name))
    if isinstance(error, DeadlineError):
        return DeadlineError("the server did not answer in time")
    if isinstance(error, UnavailableError):  # gRPC's own text names internal addresses.
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error) or "Hostname Verification" in str(error)
        return UnavailableError(UNTRUSTED if untrusted else "the server is not reachable or not ready")
    return error
