"""What every HTTP request gets, whatever its route."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blocksight.serving import headers, outcomes
from blocksight.serving.data_plane import DataPlane

_PROXY_HEADERS = {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-proto", b"x-real-ip"}
_REQUEST_ID = headers.REQUEST_ID.encode()
_STALLED_SECONDS = 2


class HttpMiddleware:
    def __init__(self, app: ASGIApp, shortcuts: Mapping[str, ASGIApp], plane: DataPlane) -> None:
        """A POST to one of `shortcuts` skips `app`, whose layers and router cost as much as a refusal."""
        self._app = app
        self._shortcuts = shortcuts
        self._plane = plane

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A redirect for a trailing slash would send the body twice, and name the wrong host behind a gateway.
        path = scope["path"] if scope["path"].startswith("/") else urlsplit(scope["path"]).path
        scope["path"] = path.removesuffix("/") or "/"
        if scope["method"] == "HEAD":  # FastAPI's GET routes do not take it. uvicorn leaves out the body.
            scope = {**scope, "method": "GET"}
        app = self._shortcuts.get(scope["path"], self._app) if scope["method"] == "POST" else self._app
        exchange = _Exchange(scope, receive, send, self._plane)
        await app(scope, exchange.receive, exchange.send)


class _Exchange:
    """One request and its reply. It sees to it that a caller who is still uploading gets a refusal."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, plane: DataPlane) -> None:
        self._scope, self._receive, self._send, self._plane = scope, receive, send, plane
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self._awaits_continue = b"expect" in self._headers
        self._more_body = True

    async def receive(self) -> Message:
        self._awaits_continue = False
        message = await self._receive()
        self._more_body = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            refused = message["status"] == outcomes.OVERLOADED.http_status
            pause = self._plane.refusals.pause(time.monotonic()) if refused else 0
            # A caller whose time is up is told so at once.
            uploading = self._more_body and not self._awaits_continue and message["status"] != 504
            if uploading and (pause or not self._can_reply_early()):
                await self._discard_body()
            if pause:
                await asyncio.sleep(pause)
            message["headers"] = [*message["headers"], *self._reply_headers()]
        await self._send(message)

    def _can_reply_early(self) -> bool:
        """An early reply lets a caller stop uploading, and uvicorn drops the rest of the body.

        But a connection that then closes, ours or a proxy's, hides the reply behind a broken pipe.
        """
        return (
            self._scope["http_version"] != "1.0"
            and b"close" not in self._headers.get(b"connection", b"").lower()
            and not self._plane.draining
            and _PROXY_HEADERS.isdisjoint(self._headers)
        )

    async def _discard_body(self) -> None:
        now = asyncio.get_running_loop().time
        deadline = now() + self._plane.settings.request_timeout_seconds
        with suppress(TimeoutError):
            while self._more_body:
                async with asyncio.timeout_at(min(now() + _STALLED_SECONDS, deadline)):
                    await self.receive()

    def _reply_headers(self) -> list[tuple[bytes, bytes]]:
        added = []
        request_id = self._headers.get(_REQUEST_ID)
        if request_id and headers.passed_on({headers.REQUEST_ID: request_id.decode("latin-1")}):
            added.append((_REQUEST_ID, request_id))
        # A client that waited for `100 Continue` will never send its body, so the connection is spent.
        if self._plane.draining or self._awaits_continue:
            added.append((b"connection", b"close"))
        return added
