"""What makes a worker a service: signals, a grace period, and the servers' routes for health and metrics."""

import logging
import os
import signal
import socket
import threading
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI

from blocksight.serving.health import health_routes
from blocksight.worker import metrics
from blocksight.worker.worker import QueueWorker

logger = logging.getLogger(__name__)


def serve_health(worker: QueueWorker[Any], host: str, port: int) -> None:
    """Serve until the process ends. Raises OSError if the address cannot be bound."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    app = FastAPI(openapi_url=None)
    app.include_router(health_routes(metrics.WORKER, worker.why_not_ready))
    server = uvicorn.Server(uvicorn.Config(app, http="h11", log_config=None, access_log=False))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()


def run_until_signalled(worker: QueueWorker[Any], grace_period_seconds: float | None) -> None:
    """Ending early loses nothing: the broker delivers the work in hand again."""

    def give_up() -> None:
        logger.warning("The grace period is over: the messages in hand will be delivered again")
        os._exit(0)

    def drain(number: int, frame: FrameType | None) -> None:
        worker.stop()
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
        if grace_period_seconds is not None:
            timer = threading.Timer(grace_period_seconds, give_up)
            timer.daemon = True
            timer.start()

    signal.signal(signal.SIGTERM, drain)
    signal.signal(signal.SIGINT, drain)
    worker.run()
