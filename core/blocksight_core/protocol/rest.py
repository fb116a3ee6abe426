"""The REST API, as a plain ASGI application."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from blocksight_core.errors import BlocksightError, NotFoundError, OverloadedError, UnavailableError
from blocksight_core.protocol import headers, openapi, outcomes, rest_codec
from blocksight_core.protocol.call import Call
from blocksight_core.protocol.data_plane import DataPlane
from blocksight_core.protocol.http_body import Receive, compress, header_number, read_body

logger = logging.getLogger(__name__)

Send = Callable[[dict[str, Any]], Awaitable[None]]

_MODEL_ROUTE = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(/infer|/ready|)/?")
# Most requests end sooner, and so never pay for a task that listens for a disconnection.
_WATCH_AFTER_SECONDS = 0.1


class Response(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


def _json(content: Any, status: int = 200, **extra_headers: str) -> Response:
    return Response(
        status, msgspec.json.encode(content), {"content-type": "application/json", **extra_headers}
    )


class RestApp:
    def __init__(self, plane: DataPlane) -> None:
        self._plane = plane
        self._refusal = _error_response(OverloadedError(plane.why_full))
        self._watchers: dict[Call, asyncio.Task[None]] = {}

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        request_headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        try:
            response = await self._route(scope["method"], scope["path"], request_headers, receive)
        except asyncio.CancelledError:
            response = _error_response(UnavailableError("the request was abandoned"))
        except Exception as error:
            if not isinstance(error, BlocksightError) and not scope["path"].endswith("/infer"):
                logger.exception("A request failed")
            response = _error_response(error)
        status, body, response_headers = response
        if headers.REQUEST_ID in request_headers:
            response_headers |= headers.passed_on({headers.REQUEST_ID: request_headers[headers.REQUEST_ID]})
        # A caller that awaits "100 Continue" never sends the body that this connection now expects.
        if self._plane.draining or (status != 200 and "expect" in request_headers):
            response_headers["connection"] = "close"
        encoded = [(name.encode(), value.encode()) for name, value in response_headers.items()]
        encoded.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        await send({"type": "http.response.body", "body": body})

    async def _route(
        self, method: str, path: str, request_headers: dict[str, str], receive: Receive
    ) -> Response:
        model_route = _MODEL_ROUTE.fullmatch(path)
        name, version, action = model_route.groups("") if model_route else ("", "", "")
        if action == "/infer":
            if method != "POST":
                return _json({"error": "inference takes POST"}, 405, allow="POST")
            if self._plane.shed("rest"):
                return self._refusal._replace(headers=dict(self._refusal.headers))
            return await self._infer(name, version, request_headers, receive)
        if not model_route:
            response = self._server_route(path.removesuffix("/"), request_headers)
        elif action == "/ready":
            await self._plane.find_model(name, version)
            response = self._readiness(name=name)
        else:
            self._plane.authenticate(request_headers)
            response = _json(await self._plane.model_metadata(name, version))
        if method not in ("GET", "HEAD"):
            return _json({"error": "this route takes GET"}, 405, allow="GET, HEAD")
        return response

    def _server_route(self, path: str, request_headers: dict[str, str]) -> Response:
        match path:
            case "/v2/health/live" | "":
                return _json({"live": True})
            case "/v2/health/ready":
                return self._readiness()
            case "/v2":
                self._plane.authenticate(request_headers)
                return _json(self._plane.server_metadata)
            case "/metrics":
                return Response(
                    200, self._plane.metrics.exposition(), {"content-type": CONTENT_TYPE_PLAIN_0_0_4}
                )
            case "/openapi.json":
                return _json(openapi.document(self._plane))
            case "/docs":
                return Response(200, openapi.page(), {"content-type": "text/html; charset=utf-8"})
        raise NotFoundError("there is no such route; /docs lists those of Open Inference Protocol v2")

    def _readiness(self, **fields: str) -> Response:
        if reason := self._plane.why_not_ready():
            return _json({**fields, "ready": False, "error": reason}, 503)
        return _json({**fields, "ready": True})

    async def _infer(
        self, name: str, version: str, request_headers: dict[str, str], receive: Receive
    ) -> Response:
        plane = self._plane
        with plane.admit("rest", request_headers) as call:
            if headers.TIMEOUT in request_headers:
                call.limit(headers.parse_timeout(request_headers[headers.TIMEOUT]))
            await plane.find_model(name, version)
            call.model_version = version
            json_length = header_number(call, rest_codec.JSON_LENGTH_HEADER)
            body = await read_body(receive, call, plane)
            watch = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self._watch, call, receive)
            try:
                request = await plane.decode(call, rest_codec.decode_request, body, json_length)
                del body
                if not request.id and headers.REQUEST_ID in request_headers:
                    request.id = call.id = call.tracing_headers().get(headers.REQUEST_ID, "")
                reply = await plane.infer(call, request)
            finally:
                watch.cancel()
            content, json_length = rest_codec.encode_reply(name, request, reply)
            response_headers = {
                "content-type": "application/octet-stream" if json_length else "application/json"
            }
            if json_length:
                response_headers[rest_codec.JSON_LENGTH_HEADER] = str(json_length)
            if accepted := request_headers.get("accept-encoding"):
                content, encoding = compress(content, accepted)
                if encoding:
                    response_headers["content-encoding"] = encoding
            call.lap("encode")
            return Response(200, content, response_headers)

    def _watch(self, call: Call, receive: Receive) -> None:
        async def abandon_on_disconnect() -> None:
            """The server reports a disconnection after a reply too, by when the call is closed."""
            while (await receive())["type"] != "http.disconnect":
                pass
            call.abandon()
            del self._watchers[call]

        self._watchers[call] = asyncio.create_task(abandon_on_disconnect())


def _error_response(error: Exception) -> Response:
    outcome = outcomes.outcome_of(error)
    response = _json({"error": outcomes.message_of(error)}, outcome.http_status)
    if outcome in (outcomes.OVERLOADED, outcomes.UNAVAILABLE):
        response.headers["retry-after"] = outcomes.RETRY_AFTER_SECONDS
    elif outcome is outcomes.UNAUTHENTICATED:
        response.headers["www-authenticate"] = "Bearer"
    return response
