"""What every HTTP request gets, whatever its route."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blocksight.serving import headers

_DISCARD_SECONDS = 10


class HttpMiddleware:
    def __init__(self, app: ASGIApp, draining: Callable[[], bool]) -> None:
        self._app = app
        self._draining = draining

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # A redirect for a trailing slash would send the body twice, and name the wrong host behind a gateway.
        path = scope["path"] if scope["path"].startswith("/") else urlsplit(scope["path"]).path
        scope["path"] = path.removesuffix("/") or "/"
        if scope["method"] == "HEAD":  # FastAPI's GET routes do not take it. uvicorn leaves out the body.
            scope = {**scope, "method": "GET"}
        more_body = True

        async def receive_body() -> Message:
            nonlocal more_body
            message = await receive()
            more_body = message.get("more_body", False)
            return message

        async def send_reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = self._reply_headers(Headers(scope=scope), more_body)
                await send({**message, "headers": [*message["headers"], *added]})
            elif more_body and not message.get("more_body"):
                # urllib sends its whole body before it reads, so closing now would hide a 413 behind a reset.
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_DISCARD_SECONDS):
                        while more_body:
                            await receive_body()
                await send({"type": "http.response.body"})
            else:
                await send(message)

        await self._app(scope, receive_body, send_reply)

    def _reply_headers(self, request_headers: Headers, body_unread: bool) -> list[tuple[bytes, bytes]]:
        added = {}
        if request_id := request_headers.get(headers.REQUEST_ID):
            added = headers.passed_on({headers.REQUEST_ID: request_id})
        # A client that waited for `100 Continue` will never send its body, so the connection is spent.
        if self._draining() or (body_unread and "expect" in request_headers):
            added["connection"] = "close"
        return [(name.encode(), value.encode()) for name, value in added.items()]
