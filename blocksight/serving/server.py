"""KServe's ModelServer, with our v2 handlers and a shutdown that loses no accepted request."""

import asyncio
import gc
import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from blocksight.core.errors import InvalidInputError
from blocksight.serving import allocator, sdk
from blocksight.serving.data_plane import DataPlane
from blocksight.serving.grpc_service import start_grpc_server
from blocksight.serving.idle_connections import close_idle_connections
from blocksight.serving.model import ServedModel
from blocksight.serving.rest import rest_app
from blocksight.serving.settings import ServerSettings

logger = logging.getLogger(__name__)

_MAX_HEADER_BYTES = 1 << 18
_POLL_SECONDS = 0.05
_MIN_FLUSH_SECONDS, _MAX_FLUSH_SECONDS = 1, 5
_EXIT_SECONDS = 1


class InferenceServer(sdk.ModelServer):
    def __init__(self, settings: ServerSettings, when_ready: Callable[[], None] | None = None) -> None:
        super().__init__(
            http_port=settings.http_port,
            grpc_port=settings.grpc_port,
            enable_grpc=False,  # The SDK's gRPC server takes no servicer, so ours runs from `servers`.
            ssl_certfile=None,
            ssl_keyfile=None,
        )
        self.settings = settings
        self._when_ready = when_ready
        self._address = _resolve(settings.host, settings.http_port)
        self._hurry = False
        self._stop_asked = asyncio.Event()

    def start(self, models: list[ServedModel]) -> None:
        """Serve the one model until a signal. The SDK's `start` would refuse a model that is not ready."""
        (model,) = models
        self.register_model(model)
        self._plane = DataPlane(model, self.settings)
        self.servers.append(self._run(model))
        super().start([])

    def setup_event_loop(self) -> None:
        """The SDK calls this after it has made its REST server, and before it runs it."""
        # The loop stays asyncio's. uvloop accepts one connection a pass, so in a flood probes never get in.
        config = sdk.uvicorn_server(self).config
        config.app = rest_app(self._plane)
        config.host = "" if self._address == "::" else self._address  # Empty is IPv6 and IPv4.
        # httptools is faster, but bounds no header, and loses the body of a request with `Upgrade: h2c`.
        config.http, config.ws, config.lifespan = "h11", "none", "off"
        config.h11_max_incomplete_event_size = _MAX_HEADER_BYTES
        config.proxy_headers = config.server_header = False
        config.timeout_graceful_shutdown = None
        logging.getLogger("uvicorn.access").propagate = False
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # It warns of every declined upgrade.

    def stop(self, sig: int) -> None:
        """Begin the drain. Ctrl-C, or a second signal, skips the wait for load balancers."""
        self._hurry = sig == signal.SIGINT or self._plane.draining
        self._plane.draining = True
        with suppress(RuntimeError):  # The loop has not begun, or has ended.
            asyncio.get_running_loop().call_soon_threadsafe(self._stop_asked.set)

    async def _run(self, model: ServedModel) -> None:
        plane, rest = self._plane, sdk.uvicorn_server(self)
        await asyncio.sleep(0)  # uvicorn takes the signals as it starts, and would stop without a drain.
        self.register_signal_handler()
        grpc_server = await start_grpc_server(plane, self._address)
        engine = asyncio.create_task(model.start_engine())
        idle_watch = asyncio.create_task(close_idle_connections(rest))
        await _until(lambda: rest.started)
        allocator.release_free_memory()  # What loading the model left behind.
        gc.freeze()  # Collections then skip the SDK's several hundred thousand objects.
        logger.info(
            "The %s is listening",
            model.component,
            extra={"host": self.settings.host, "http_port": self.http_port, "grpc_port": self.grpc_port},
        )
        await _until(lambda: model.ready or plane.draining or engine.done())
        if model.ready and self._when_ready:
            self._when_ready()
        engine.add_done_callback(lambda _: self._stop_asked.set())
        if not plane.draining:
            await self._stop_asked.wait()

        grace_left = await self._drain()
        flush_seconds = min(max(grace_left, _MIN_FLUSH_SECONDS), _MAX_FLUSH_SECONDS)
        _exit_within(flush_seconds + _EXIT_SECONDS)
        rest.should_exit = True
        await grpc_server.stop(flush_seconds)
        idle_watch.cancel()
        engine.cancel()
        with suppress(asyncio.CancelledError):
            await engine
        await _until(lambda: not rest.server_state.connections, flush_seconds)
        super().stop(signal.SIGTERM)  # It unloads the model, so it comes after the drain.
        logger.info("The %s has stopped", model.component)

    async def _drain(self) -> float:
        """Return what is left of the grace period."""
        plane = self._plane
        calls, plane.draining = plane.admission.calls, True
        logger.info("Draining", extra={"requests_in_flight": len(calls)})
        await _until(lambda: self._hurry, self.settings.drain_delay_seconds)
        plane.closed = True
        deadline = time.monotonic() + self.settings.grace_period_seconds
        await _until(lambda: not calls, self.settings.grace_period_seconds)
        if calls:
            logger.warning("The grace period ended with %d requests unanswered", len(calls))
            for call in list(calls):
                call.abandon()
        return deadline - time.monotonic()


async def _until(condition: Callable[[], object], seconds: float = math.inf) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)


def _exit_within(seconds: float) -> None:
    """Python waits for busy threads before it exits, and a thread cannot be interrupted."""

    def exit_now() -> None:
        logger.warning("Exiting without waiting for abandoned work")
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        os._exit(0)

    timer = threading.Timer(seconds, exit_now)
    timer.daemon = True
    timer.start()


def _resolve(host: str, port: int) -> str:
    """The one address that both protocols listen on. Trying the port gives a clearer error than uvicorn's."""
    host = host.strip("[]")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        socket.create_server(address[:2], family=family, dualstack_ipv6=host == "::").close()
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"cannot listen on {host}, port {port}: {error}") from None
    return str(address[0])
