"""The REST API, as an ASGI app."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from blocksight.core.errors import BlocksightError, InvalidInputError
from blocksight.serving import headers, openapi, outcomes, rest_codec
from blocksight.serving.call import Call
from blocksight.serving.contract import NotTensorsError
from blocksight.serving.data_plane import DataPlane
from blocksight.serving.health import health_routes, readiness
from blocksight.serving.http_body import compress, header_number, read_body
from blocksight.serving.http_middleware import HttpMiddleware

Endpoint = Callable[[Request], Awaitable[Response]]

# Most calls end sooner, and so never pay for the task that notices a closed connection.
_WATCH_AFTER_SECONDS = 0.1
_ERROR_HEADERS = {
    outcomes.OVERLOADED: {"retry-after": str(outcomes.RETRY_AFTER_SECONDS)},
    outcomes.UNAVAILABLE: {"retry-after": str(outcomes.RETRY_AFTER_SECONDS)},
    outcomes.UNAUTHENTICATED: {"www-authenticate": "Bearer"},
}


def rest_app(plane: DataPlane) -> ASGIApp:
    """It takes the place of the SDK's, whose routes have no limits and let any caller unload the model."""
    app = FastAPI(docs_url=None, redoc_url=None)
    api, model = RestApi(plane), plane.model
    shortcuts: dict[str, ASGIApp] = {}

    def add(method: str, path: str, endpoint: Endpoint, summary: str, extra: dict[str, Any]) -> None:
        app.router.add_api_route(
            path,
            endpoint,
            methods=[method],
            summary=summary,
            openapi_extra=extra,
            include_in_schema="{name}" not in path,
            route_class_override=_PlainRoute,
        )
        if method == "POST" and "{" not in path:
            shortcuts[path] = partial(_answer, endpoint)

    guarded = openapi.GUARDED if plane.settings.token_file else {}
    inference = openapi.operation(openapi.INFER_REQUEST, openapi.INFER_REPLY, model.example) | guarded
    # The model's own name is for the OpenAPI page. Any other must reach the same checks and metrics.
    for name in (model.name, "{name}"):
        if instance := model.example_instance:
            base = f"/v1/models/{name}"
            predict, explain = (
                openapi.v1_operation(reply, instance) | guarded for reply in openapi.V1_REPLIES
            )
            add("POST", f"{base}:predict", api.predict, "Classify raw measurements", predict)
            add("POST", f"{base}:explain", api.explain, "Classify them, and show why", explain)
            add("GET", base, api.model_ready, "Model readiness", {})
        for suffix, version in (("", {}), ("/versions/{version}", openapi.VERSIONED)):
            base = f"/v2/models/{name}{suffix}"
            add("POST", f"{base}/infer", api.infer, "Inference", inference | version)
            add("GET", base, api.model_metadata, "Model metadata", guarded | version)
            add("GET", f"{base}/ready", api.model_ready, "Model readiness", version)
    if model.example_instance:
        add("GET", "/v1/models", api.model_names, "The model's name", guarded)
    add("GET", "/v2", api.server_metadata, "Server metadata", guarded)
    app.include_router(health_routes(model.metrics, plane.why_not_ready))
    openapi.describe(app, f"blocksight {model.component}", plane.server_metadata["version"], model.tests)
    app.add_exception_handler(HTTPException, _no_route)
    return HttpMiddleware(app, shortcuts, plane)


class _PlainRoute(APIRoute):
    """Gives its endpoint the bare request, since the body must be read within our limits."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        return partial(_respond, self.endpoint)


async def _answer(endpoint: Endpoint, scope: Scope, receive: Receive, send: Send) -> None:
    response = await _respond(endpoint, Request(scope, receive))
    await response(scope, receive, send)


async def _respond(endpoint: Endpoint, request: Request) -> Response:
    try:
        return await endpoint(request)
    except asyncio.CancelledError:
        return Response(status_code=outcomes.CANCELLED.http_status)  # The caller has left.
    except BlocksightError as error:
        return _error_response(error)


class RestApi:
    def __init__(self, plane: DataPlane) -> None:
        self._plane = plane

    async def server_metadata(self, request: Request) -> Response:
        self._plane.authenticate(request.headers)
        return JSONResponse(self._plane.server_metadata)

    async def model_metadata(self, request: Request) -> Response:
        self._plane.authenticate(request.headers)
        return JSONResponse(await self._plane.model_metadata(*self._model_in(request)))

    async def model_names(self, request: Request) -> Response:
        self._plane.authenticate(request.headers)
        return JSONResponse({"models": [self._plane.model.name]})

    async def model_ready(self, request: Request) -> Response:
        name, version = self._model_in(request)
        if name.endswith((":predict", ":explain")):  # v1's readiness route matches these paths too.
            raise HTTPException(405, headers={"Allow": "POST"})
        await self._plane.find_model(name, version)
        return readiness(self._plane.why_not_ready(), name=name)

    async def infer(self, http_request: Request) -> Response:
        plane = self._plane
        with plane.admit("rest", _headers(http_request)) as call:
            body = await self._read(http_request, call)
            json_length = header_number(call, rest_codec.JSON_LENGTH_HEADER)
            with _abandon_on_disconnect(http_request, call):
                try:
                    request = await plane.decode(call, rest_codec.decode_request, body, json_length)
                except NotTensorsError as error:
                    route = f"/v1/models/{plane.model.name}:predict"
                    where = route if plane.model.example_instance else f"the transformer's {route}"
                    raise InvalidInputError(f"{error}; a raw measurement goes to {where}") from None
                del body
                request.id = call.id = request.id or call.tracing_headers().get(headers.REQUEST_ID, "")
                reply = await plane.infer(call, request)
            return _reply(call, *rest_codec.encode_reply(plane.model.name, request, reply))

    async def predict(self, request: Request) -> Response:
        return await self._infer_v1(request, explaining=False)

    async def explain(self, request: Request) -> Response:
        return await self._infer_v1(request, explaining=True)

    async def _infer_v1(self, http_request: Request, explaining: bool) -> Response:
        plane = self._plane
        with plane.admit("rest", _headers(http_request)) as call:
            call.explaining = explaining
            body = await self._read(http_request, call)
            with _abandon_on_disconnect(http_request, call):
                request = await plane.decode_v1(call, body)
                del body
                response = await plane.infer_v1(call, request)
            return _reply(call, msgspec.json.encode(response))

    async def _read(self, request: Request, call: Call) -> bytearray:
        if headers.TIMEOUT in call.headers:
            call.limit(headers.parse_timeout(call.headers[headers.TIMEOUT]))
        name, call.model_version = self._model_in(request)
        await self._plane.find_model(name, call.model_version)
        return await read_body(request, call, self._plane.admission)

    def _model_in(self, request: Request) -> tuple[str, str]:
        given: dict[str, str] = request.path_params
        return given.get("name") or self._plane.model.name, given.get("version", "")


def _headers(request: Request) -> dict[str, str]:
    """A dictionary, since Starlette's `Headers` searches a list at each lookup."""
    return {name.decode(): value.decode("latin-1") for name, value in request.scope["headers"]}


@contextmanager
def _abandon_on_disconnect(request: Request, call: Call) -> Iterator[None]:
    """Once the body has been read, the only message left to receive is that of a closed connection."""

    async def watch() -> None:
        await request.receive()
        call.cancel()

    def start() -> None:
        pending.append(asyncio.create_task(watch()))

    pending: list[asyncio.TimerHandle | asyncio.Task[None]] = []
    pending.append(asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, start))
    try:
        yield
    finally:
        pending[-1].cancel()


def _reply(call: Call, content: bytes, json_length: int | None = None) -> Response:
    reply_headers = {"content-type": "application/octet-stream" if json_length else "application/json"}
    if json_length:
        reply_headers[rest_codec.JSON_LENGTH_HEADER] = str(json_length)
    content, encoding = compress(content, call.headers.get("accept-encoding", ""))
    if encoding:
        reply_headers["content-encoding"] = encoding
    call.lap("encode")
    return Response(content, headers=reply_headers)


def _error_response(error: BlocksightError) -> Response:
    outcome = outcomes.outcome_of(error)
    content = msgspec.json.encode({"error": str(error)})
    return Response(content, outcome.http_status, _ERROR_HEADERS.get(outcome), "application/json")


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if not (allowed := (error.headers or {}).get("Allow")):
        return JSONResponse({"error": "there is no such route; /docs lists them"}, error.status_code)
    allow = {"allow": "GET, HEAD" if allowed == "GET" else allowed}
    return JSONResponse({"error": f"this route takes {allowed}"}, error.status_code, allow)
