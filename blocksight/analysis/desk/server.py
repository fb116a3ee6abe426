"""Serves the published files, and takes the team's decisions."""

import hashlib
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse, JSONResponse

from blocksight.analysis.desk import pages
from blocksight.analysis.desk.access import check_change, is_loopback, reviewer_of, team_only
from blocksight.analysis.desk.publish import FEED, FRONT_PAGE, REPORT, Publisher
from blocksight.analysis.incidents import wording
from blocksight.analysis.watch import triage
from blocksight.analysis.watch.record import Action, open_record
from blocksight.core.errors import BlocksightError, InvalidInputError, NotFoundError

_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES: dict[type, int] = {InvalidInputError: 400, NotFoundError: 404}

Text = Annotated[str, Body()]


@contextmanager
def serving(folder: Path, host: str, port: int, token: str | None) -> Iterator[str]:
    """Serves the state folder `folder` from a thread, and yields the front page's address."""
    check_address(host, token)
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInputError(f"cannot serve the desk on {name}:{port}: {error.strerror}") from None
    server = uvicorn.Server(
        uvicorn.Config(_app(folder, token), log_config=None, access_log=False, timeout_graceful_shutdown=2)
    )
    thread = threading.Thread(target=server.run, args=([listener],), name="desk", daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{name}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def check_address(host: str, token: str | None) -> None:
    if not token and not is_loopback(host):
        raise InvalidInputError(
            f"other machines could reach the desk at --host {host!r}, so it needs a token: "
            "give --http_token_file FILE"
        )


def _app(folder: Path, token: str | None) -> FastAPI:
    with open_record(folder) as record:
        public_url = record.status().public_url
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(_files(folder))
    app.include_router(_triage(folder), prefix="/triage", dependencies=[Depends(team_only)])
    app.add_middleware(GZipMiddleware, compresslevel=4)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            request.state.reviewer = reviewer_of(request, token, public_url)
            if request.method not in ("GET", "HEAD"):
                check_change(request)
            response = await answer(request)
            if request.state.reviewer is not None:
                # The pages are the published files, so only this tells their script to ask for the form.
                response.headers["Blocksight-Triage"] = "on"
        except HTTPException as error:
            response = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        except (BlocksightError, OSError) as error:
            response = JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 503))
        response.headers.update(_HEADERS)
        return response

    return app


def _files(folder: Path) -> APIRouter:
    router = APIRouter()

    def send(request: Request, name: str) -> Response:
        try:
            content = (folder / name).read_bytes()  # At once, since the watcher replaces it at any time.
        except FileNotFoundError:
            raise HTTPException(404, "The watcher has not written this page yet.") from None
        headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(content, 200, headers, "application/atom+xml" if name == FEED else "text/html")

    @router.api_route("/incidents/{name}.html", methods=["GET", "HEAD"])
    def incident_page(request: Request, name: str) -> Response:
        with open_record(folder) as record:
            path = wording.page_path(record.incident(name).id)
            if not (folder / path).exists():  # A message can be quicker than the page that it links to.
                Publisher(record).publish()
        return send(request, path)

    def fixed_file(request: Request) -> Response:
        return send(request, request.scope["path"].removeprefix("/") or FRONT_PAGE)

    for name in ("", FRONT_PAGE, FEED, REPORT):
        router.add_api_route(f"/{name}", fixed_file, methods=["GET", "HEAD"])
    return router


def _triage(folder: Path) -> APIRouter:
    router, one_at_a_time = APIRouter(), threading.Lock()

    @router.get("/form")
    def form(request: Request, incident: str | None = None) -> HTMLResponse:
        with open_record(folder) as record:
            return HTMLResponse(pages.triage_form(record, incident, request.state.reviewer))

    @router.post("/decide", status_code=204)
    def decide(
        seen: Annotated[dict[str, str], Body()],
        action: Annotated[Action, Body()],
        by: Text,
        note: Text = "",
        public: Annotated[bool, Body()] = False,
    ) -> None:
        """`seen` holds each incident's triage as the page showed it, so that nobody overrules unawares."""
        with one_at_a_time, open_record(folder) as record:
            for incident in map(record.incident, seen):
                if incident.triage != seen[incident.id] and action != "note":
                    headline, state = wording.headline(incident), incident.triage
                    raise HTTPException(409, f"Somebody else has just marked “{headline}” as {state}.")
            for name in seen:
                triage.decide(record, name, action, by=by, note=note, public=public)
            Publisher(record).publish()

    @router.post("/undo", status_code=204)
    def undo(incident: Text, number: Annotated[int, Body()], by: Text) -> None:
        with one_at_a_time, open_record(folder) as record:
            triage.undo(record, incident, by=by, number=number)
            Publisher(record).publish()

    return router
