"""HTTP as ordinary clients speak it, beyond one request sent whole on a connection that stays open."""

import asyncio
import http.client
import json
import socket
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
import uvicorn
from fastapi import FastAPI

from blocksight.serving.idle_connections import close_idle_connections
from support import v2
from support.services import predictor

BODY, _ = v2.rest_request(v2.features(2))
LARGE_BODY, _ = v2.rest_request(v2.features(9000))
H2C = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


@pytest.fixture(scope="module")
def service():
    with predictor("--max_request_bytes", 1 << 20, "--max_bytes_in_flight", 1 << 20) as running:
        yield running


class Client:
    def __init__(self, connected, replies):
        self.send = connected.sendall
        self._replies = replies

    def reply(self, has_body=True):
        status = int(self._replies.readline().split()[1])
        self.headers = http.client.parse_headers(self._replies)
        length = int(self.headers["content-length"]) if has_body else 0
        return status, json.loads(self._replies.read(length)) if length else None

    def rows_answered(self):
        status, body = self.reply()
        assert status == 200, body
        return body["outputs"][0]["shape"][0]

    def is_closed(self):
        return self._replies.read(1) == b""


@contextmanager
def connect(service):
    connected = socket.create_connection(("127.0.0.1", service.http_port), timeout=60)
    with connected, connected.makefile("rb") as replies:
        yield Client(connected, replies)


def head(length, headers="", path=v2.INFER):
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return f"POST {path} HTTP/1.1\r\nHost: x\r\n{headers}{framing}\r\n\r\n".encode()


def post(body, headers="", path=v2.INFER):
    return head(len(body), headers, path) + body


def chunked(body, headers=""):
    pieces = [body[start : start + 700] for start in range(0, len(body), 700)]
    return head(None, headers) + b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


@pytest.mark.parametrize("frame", [post, chunked])
def test_an_offer_of_http_2_is_declined_and_the_body_is_read(service, frame):
    """Java's HttpClient makes this offer by default, and curl with --http2."""
    with connect(service) as client:
        for body, rows in ((BODY, 2), (LARGE_BODY, 9000), (BODY, 2)):
            client.send(frame(body, H2C))
            assert client.rows_answered() == rows


def test_a_client_that_sends_all_before_it_reads_sees_the_refusal(service):
    """urllib does so, and asks for the connection to be closed."""
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(service.url + v2.INFER, bytes(40 << 20), timeout=60)
    assert refusal.value.code == 413 and "the limit is" in json.load(refusal.value)["error"]


def test_pipelined_requests_are_answered_in_order(service):
    with connect(service) as client:
        client.send(
            post(LARGE_BODY)
            + post(LARGE_BODY, path="/v2/models/other/infer")
            + b"HEAD /v2/health/live?probe=1 HTTP/1.1\r\nHost: x\r\n\r\n"
            + chunked(BODY)
            + post(BODY, "Connection: close\r\n", "http://x" + v2.INFER.replace("-", "%2D"))
        )
        assert client.rows_answered() == 9000
        assert client.reply()[0] == 404
        assert client.reply(has_body=False)[0] == 200
        assert [client.rows_answered(), client.rows_answered()] == [2, 2]
        assert client.is_closed()


def test_the_body_is_asked_for_only_if_it_will_be_read(service):
    with connect(service) as client:
        client.send(head(len(BODY), "Expect: 100-continue\r\n"))
        assert client.reply(has_body=False)[0] == 100
        client.send(BODY)
        assert client.rows_answered() == 2
        client.send(head(2 << 20, "Expect: 100-continue\r\n"))
        assert client.reply()[0] == 413 and client.headers["connection"] == "close"


def test_an_http_1_0_connection_ends_with_its_reply(service):
    with connect(service) as client:
        client.send(b"GET /v2/health/live HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        assert client.reply() == (200, {"live": True})
        assert client.is_closed()


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00\x01\x00",
        head(None) + b"zz\r\n",
        b"GET / HTTP/1.1\r\nCookie: " + b"x" * (1 << 18),
    ],
    ids=["tls", "bad chunk", "endless header"],
)
def test_what_is_not_http_is_refused(service, sent):
    with connect(service) as client:
        client.send(post(BODY))
        assert client.rows_answered() == 2
        client.send(sent)
        assert client.reply(has_body=False)[0] == 400 and client.headers["connection"] == "close"
    service.wait_metric("blocksight_requests_in_flight", 0)


def test_headers_may_take_256_kib(service):
    with connect(service) as client:
        client.send(post(BODY, f"Cookie: {'x' * 260_000}\r\n"))
        assert client.rows_answered() == 2


def test_a_connection_without_a_whole_request_is_closed_and_a_busy_one_is_not():
    app, others_closed = FastAPI(), asyncio.Event()
    app.add_api_route("/", others_closed.wait)
    config = uvicorn.Config(app, port=0, http="h11", lifespan="off", timeout_keep_alive=1, log_config=None)

    async def scenario(server):
        tasks = [asyncio.create_task(each) for each in (server.serve(), close_idle_connections(server))]
        while not server.started:
            await asyncio.sleep(0.01)
        address = server.servers[0].sockets[0].getsockname()
        busy, silent, partial = connections = [await asyncio.open_connection(*address) for _ in range(3)]
        busy[1].write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        partial[1].write(b"GET / HT")
        assert [await silent[0].read(), await partial[0].read()] == [b"", b""]
        others_closed.set()
        assert await busy[0].readline() == b"HTTP/1.1 200 OK\r\n"
        for _, writer in connections:
            writer.close()
        server.should_exit = True
        await tasks[0]

    asyncio.run(scenario(uvicorn.Server(config)))


def test_an_upload_takes_room_for_the_bytes_that_have_arrived(service):
    cancelled = service.metric("blocksight_requests_total", outcome="cancelled")
    with connect(service) as client:
        client.send(post(LARGE_BODY)[:-10])
        service.wait_metric("blocksight_bytes_in_flight", len(LARGE_BODY) - 10)
    service.wait_metric("blocksight_bytes_in_flight", 0)
    assert service.metric("blocksight_requests_total", outcome="cancelled") == cancelled + 1


def test_declared_lengths_take_no_room(service):
    with connect(service) as first, connect(service) as second, connect(service) as third:
        for idle in (first, second):
            idle.send(head(1 << 20))
        service.wait_metric("blocksight_requests_in_flight", 2)
        third.send(post(LARGE_BODY))
        assert third.rows_answered() == 9000
