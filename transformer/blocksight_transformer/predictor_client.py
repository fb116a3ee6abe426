"""Finds out how to talk to the predictor, follows its readiness, and scores on it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from blocksight.core.errors import (
    BlocksightError,
    DeadlineError,
    NotFoundError,
    UnauthenticatedError,
    UnavailableError,
)
from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES, MODEL_NAME, STATUS_FEATURE, Tensors, to_tensors
from blocksight.serving import headers
from blocksight.serving.call import Call
from blocksight.serving.clients.address import Address
from blocksight.serving.clients.client import PROTOCOLS, CallOptions, Client
from blocksight.serving.clients.connect import open_client
from blocksight.serving.contract import FEATURES
from blocksight.serving.replies import read_scores
from blocksight_transformer.settings import PredictorLinkSettings

logger = logging.getLogger(__name__)

_PROBE_TIMEOUT_SECONDS = 2.0
_PAUSE_WHILE_READY, _PAUSE_WHILE_NOT_READY = 0.5, 0.1
_RETRY_PAUSE_SECONDS = 0.05
_NO_ROWS = to_tensors(np.empty((0, len(FEATURE_NAMES)), np.float32))


class PredictorClient:
    def __init__(self, settings: PredictorLinkSettings, own_model_name: str, token: str | None) -> None:
        self._settings = settings
        self._address = Address.parse(settings.predictor_host, settings.predictor_use_ssl == "true")
        self._credentials = headers.bearer(token)
        protocols = PROTOCOLS if settings.predictor_protocol == "auto" else [settings.predictor_protocol]
        # The controller names a transformer after its service, and leaves a custom predictor its own name.
        given = settings.predictor_model_name
        names = [given] if given else dict.fromkeys([own_model_name, MODEL_NAME])
        self._routes = [(protocol, name) for protocol in protocols for name in names]
        """The one that last worked comes first."""
        self._clients: dict[str, Client] = {}
        self._in_doubt = asyncio.Event()
        self.version = ""
        self.trouble: str | None = "the predictor has not answered yet"

    async def score(self, tensors: Tensors, call: Call) -> Scores:
        sent = call.tracing_headers() | self._credentials
        retries = self._settings.predictor_request_retries
        while True:
            protocol, name = self._routes[0]
            timeout = min(call.remaining(), self._settings.predictor_request_timeout_seconds or float("inf"))
            try:
                reply = await self._client(protocol).infer(
                    tensors,
                    FEATURES.default_outputs,
                    CallOptions(name, timeout, sent, call.model_version, call.id),
                )
            except UnavailableError as error:
                self._in_doubt.set()
                if not retries:
                    raise UnavailableError(f"the predictor is unavailable: {error}") from None
                retries -= 1
                await asyncio.sleep(_RETRY_PAUSE_SECONDS)
            except BlocksightError as error:
                # Our own token or model name being wrong is no fault of the caller's.
                ours = isinstance(error, UnauthenticatedError) or (
                    isinstance(error, NotFoundError) and not call.model_version
                )
                raise (UnavailableError if ours else type(error))(f"the predictor failed: {error}") from None
            else:
                self.version = reply.model_version = reply.model_version or self.version
                return read_scores(reply, len(tensors[STATUS_FEATURE]))

    async def follow(self, updated: Callable[[], None]) -> None:
        """Keep `trouble` and `version` true, until cancelled."""
        reported: str | None = ""
        try:
            while True:
                self._in_doubt.clear()
                trouble = await self._probe()
                if trouble and not self.trouble:  # The next call goes to another pod, if there is one.
                    trouble = await self._probe() and await self._probe()
                self.trouble = trouble
                updated()
                if trouble != reported:
                    reported = trouble
                    self._report()
                await asyncio.sleep(_PAUSE_WHILE_NOT_READY)
                if not trouble:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_PAUSE_WHILE_READY):
                            await self._in_doubt.wait()
        finally:
            for client in self._clients.values():
                await client.close()

    async def refresh_version(self) -> None:
        if not self.trouble:
            await self._probe()

    async def _probe(self) -> str | None:
        errors = []
        for route in self._routes[: None if self.trouble else 1]:
            protocol, name = route
            try:
                await self._check(
                    self._client(protocol), CallOptions(name, _PROBE_TIMEOUT_SECONDS, self._credentials)
                )
            except BlocksightError as error:
                errors.append(error)
            else:
                self._routes.sort(key=route.__ne__)
                return None
        return f"the predictor is unavailable: {max(errors, key=_how_telling)}"

    async def _check(self, client: Client, options: CallOptions) -> None:
        try:
            await client.check_ready(options)
            if versions := await client.versions(options):
                self.version = versions[-1]
        except UnavailableError as error:
            client.look_for_other_pods()
            if self.trouble:
                raise
            # A pod that is being replaced is not ready, yet answers until the next one can be found.
            try:
                await client.infer(_NO_ROWS, FEATURES.default_outputs, options)
            except BlocksightError:
                raise error from None

    def _client(self, protocol: str) -> Client:
        if protocol not in self._clients:
            self._clients[protocol] = open_client(protocol, self._address)
        return self._clients[protocol]

    def _report(self) -> None:
        protocol, name = self._routes[0]
        where = {"predictor": self._address.endpoint}
        if self.trouble:
            logger.warning("Not ready: %s", self.trouble, extra=where)
        else:
            found = {"protocol": protocol, "model_name": name, "model_version": self.version}
            logger.info("The predictor is ready", extra=where | found)


def _how_telling(error: BlocksightError) -> int:
    """Of several routes tried, the wrong protocol is unreachable and the wrong name is not found."""
    if isinstance(error, DeadlineError) or "not reachable" in str(error):
        return 0
    return 1 if isinstance(error, NotFoundError) else 2
