"""The HTTP routes for probes and for Prometheus, which the servers and the queue worker share."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from blocksight.serving.metrics import Metrics


def health_routes(metrics: Metrics, why_not_ready: Callable[[], str | None]) -> APIRouter:
    """`why_not_ready` gives nothing while the component is ready. It also sets `blocksight_ready`."""
    metrics.gauge("ready", "1 while the component is ready.", lambda: not why_not_ready())
    router = APIRouter()

    @router.get("/", include_in_schema=False)
    async def live_v1() -> Response:
        return JSONResponse({"live": True, "status": "alive"})  # KServe's v1 client reads `status`.

    @router.get("/v2/health/live", summary="200 while the process runs")
    async def live() -> Response:
        return JSONResponse({"live": True})

    @router.get("/v2/health/ready", summary="200 when it can answer, else 503 with the reason")
    async def ready() -> Response:
        return readiness(why_not_ready())

    @router.get("/metrics", include_in_schema=False)
    async def exposition() -> Response:
        more = await asyncio.to_thread(metrics.from_child) if metrics.from_child else b""
        return Response(generate_latest(metrics.registry) + more, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def readiness(why_not_ready: str | None, **fields: str) -> Response:
    if why_not_ready:
        return JSONResponse({**fields, "ready": False, "error": why_not_ready}, 503)
    return JSONResponse({**fields, "ready": True})
