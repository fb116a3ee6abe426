"""A v2 client for callers with no event loop, or with one that they may not use, as in a notebook."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from blocksight.core.errors import DeadlineError, InvalidInputError, UnavailableError
from blocksight.serving import headers
from blocksight.serving.clients.address import Address
from blocksight.serving.clients.client import PROTOCOLS, CallOptions, Client
from blocksight.serving.clients.connect import open_client
from blocksight.serving.inference import Output, Reply

T = TypeVar("T")

_READY_TIMEOUT_SECONDS = 3.0


class BlockingClient:
    """Threads may share it."""

    def __init__(self, host: str, protocol: str, model_name: str, token: str | None, timeout: float) -> None:
        if protocol not in PROTOCOLS:
            raise InvalidInputError(f"the predictor's protocol must be one of {', '.join(PROTOCOLS)}")
        self._protocol, self._address = protocol, Address.parse(host)
        self._options = CallOptions(model_name, timeout, headers.bearer(token))
        self._client: Client | None = None

    def infer(self, tensors: Mapping[str, Output], outputs: Sequence[str]) -> Reply:
        return self._wait(lambda client: client.infer(tensors, outputs, self._options))

    def check_ready(self) -> None:
        self._wait(lambda client: client.check_ready(self._options._replace(timeout=_READY_TIMEOUT_SECONDS)))

    def close(self) -> None:
        if self._client is not None:
            self._wait(lambda client: client.close())

    def _wait(self, call: Callable[[Client], Awaitable[T]]) -> T:
        async def in_loop() -> T:
            self._client = self._client or open_client(self._protocol, self._address)
            return await call(self._client)

        try:
            return asyncio.run_coroutine_threadsafe(in_loop(), _event_loop()).result()
        except (UnavailableError, DeadlineError) as error:
            raise type(error)(f"{self._address.endpoint}: {error}") from None


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="v2 clients", daemon=True).start()
    return loop
