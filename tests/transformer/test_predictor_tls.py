"""The hop to a predictor that stands behind a gateway which ends TLS."""

import asyncio
import json
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
import trustme

from blocksight.core.ports import LOOPBACK, free_ports
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.polling import wait_until


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)


@contextmanager
def gateway(predictor, authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["h2", "http/1.1"])
    authority.issue_cert(LOOPBACK).configure_cert(context)

    async def relay(reader, writer):
        is_grpc = writer.get_extra_info("ssl_object").selected_alpn_protocol() == "h2"
        port = predictor.grpc_port if is_grpc else predictor.http_port
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def serve():
        async with await asyncio.start_server(relay, LOOPBACK, port, ssl=context):
            await asyncio.to_thread(ended.wait)

    (port,), ended = free_ports(1), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield SimpleNamespace(http=f"{LOOPBACK}:{port}", grpc=f"{LOOPBACK}:{port}")
    finally:
        ended.set()
        thread.join()


@pytest.fixture(scope="module")
def behind_tls():
    authority = trustme.CA()
    with services.predictor() as predictor, gateway(predictor, authority) as address:
        yield address, authority


@contextmanager
def transformer_trusting(authority, address, protocol):
    with authority.cert_pem.tempfile() as roots:
        env = {"SSL_CERT_FILE": roots, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": roots}
        flags = ("--predictor_use_ssl", "true")
        with services.transformer(address, *flags, protocol=protocol, env=env, ready=False) as transformer:
            yield transformer


@pytest.mark.parametrize("protocol", ["grpc-v2", "v2"])
def test_the_predictor_is_used_only_if_its_certificate_is_trusted(behind_tls, protocol):
    address, authority = behind_tls
    inputs = v2.measurements(EXAMPLE_MEASUREMENT)
    with transformer_trusting(authority, address, protocol) as transformer:
        assert v2.infer(transformer.wait_ready(), "binary", inputs).outputs["verdict"].tolist() == ["blocked"]
    with transformer_trusting(trustme.CA(), address, protocol) as transformer:
        wait_until(lambda: "Not ready" in transformer.logs(), "the transformer to try")
        answer = v2.infer(transformer, "binary", inputs)
        assert answer.status == 503 and "certificate" in answer.error
        assert all(json.loads(line)["level"] for line in transformer.logs().splitlines())
