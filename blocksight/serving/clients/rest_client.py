"""The v2 client for REST, on aiohttp. KServe's own fails on binary tensors, and needs the whole SDK."""

import asyncio
from collections.abc import Mapping, Sequence

import aiohttp
import msgspec

from blocksight.core.errors import DeadlineError, UnavailableError
from blocksight.serving import headers, rest_codec
from blocksight.serving.clients.address import UNTRUSTED, Address
from blocksight.serving.clients.client import CallOptions
from blocksight.serving.inference import Output, Reply
from blocksight.serving.replies import read_rest_error, read_rest_reply


class _ModelMetadata(msgspec.Struct):
    versions: list[str | int] | None = None


class RestClient:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._origin = f"{'https' if address.tls else 'http'}://{address.authority}"
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ttl_dns_cache=1), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def infer(
        self, tensors: Mapping[str, Output], outputs: Sequence[str], options: CallOptions
    ) -> Reply:
        body, body_headers = rest_codec.encode_request(tensors, outputs, options.request_id)
        content, reply_headers = await self._call("/infer", options, body, body_headers)
        return read_rest_reply(content, reply_headers.get(rest_codec.JSON_LENGTH_HEADER))

    async def check_ready(self, options: CallOptions) -> None:
        await self._call("/ready", options, None, {})

    async def versions(self, options: CallOptions) -> list[str]:
        content, _ = await self._call("", options, None, {})
        try:
            return list(map(str, msgspec.json.decode(content, type=_ModelMetadata).versions or ()))
        except msgspec.DecodeError:
            raise UnavailableError("it does not speak v2") from None

    def look_for_other_pods(self) -> None:
        """A draining server closes each connection itself, and a new one looks the name up."""

    async def close(self) -> None:
        await self._session.close()

    async def _call(
        self, action: str, options: CallOptions, body: bytes | None, body_headers: Mapping[str, str]
    ) -> tuple[bytes, Mapping[str, str]]:
        url = self._origin + self._address.model_path(options.model_name, options.model_version) + action
        sent = {**options.headers, **body_headers, headers.TIMEOUT: headers.format_timeout(options.timeout)}
        method = "GET" if body is None else "POST"
        try:
            async with (
                asyncio.timeout(options.timeout),
                self._session.request(
                    method, url, data=body, headers=sent, allow_redirects=False
                ) as response,
            ):
                content = await response.read()
        except TimeoutError:
            raise DeadlineError("the server did not answer in time") from None
        except aiohttp.ClientConnectorCertificateError:
            raise UnavailableError(UNTRUSTED) from None
        except aiohttp.ClientConnectorDNSError:
            raise UnavailableError("the server is not reachable: its name is not known") from None
        except (aiohttp.ClientError, OSError):
            raise UnavailableError("the server is not reachable") from None
        if response.status != 200:
            raise read_rest_error(response.status, content)
        return content, response.headers
