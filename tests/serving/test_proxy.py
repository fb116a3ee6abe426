"""A refusal through a real nginx, to a client that sends its whole body before it reads."""

import http.client
import socket
import subprocess
from contextlib import closing

import pytest

from blocksight.core.ports import free_ports
from support import services, v2
from support.polling import wait_until
from support.programs import require_program

KEEP_ALIVE = 'proxy_http_version 1.1; proxy_set_header Connection "";'
STREAMING = f"{KEEP_ALIVE} proxy_request_buffering off;"
SETTINGS = {
    "default": "",
    "keep-alive": KEEP_ALIVE,
    "streaming": STREAMING,
    # As Knative's proxy does, it closes on a caller who is still sending once the reply is out.
    "no-lingering": f"{STREAMING} lingering_close off; proxy_set_header X-Forwarded-For $remote_addr;",
}
CONFIG = """
daemon off; master_process off; pid pid; error_log log; events {}
http {
    access_log off; client_max_body_size 0;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    upstream service { server %s; keepalive 4; }
    server { listen 127.0.0.1:%d; location / { proxy_pass http://service; %s } }
}
"""


@pytest.fixture(scope="module")
def full():
    """A predictor whose one place is taken by an upload that never ends."""
    flags = ("--max_requests_in_flight", 1, "--request_timeout_seconds", 600)
    with (
        services.predictor(*flags) as service,
        socket.create_connection(("127.0.0.1", service.http_port)) as stalled,
    ):
        stalled.sendall(f"POST {v2.INFER} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n".encode())
        service.wait_metric("blocksight_requests_in_flight", 1)
        yield service


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def assert_refused(port):
    for _ in range(5):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
            client.request("POST", v2.INFER, bytes(20_000_000))
            reply = client.getresponse()
            assert (reply.status, reply.headers["Retry-After"]) == (429, "1")


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_refused_upload_sees_its_429_through_nginx(full, settings, tmp_path):
    (port,) = free_ports(1)
    (tmp_path / "nginx.conf").write_text(CONFIG % (full.http, port, SETTINGS[settings]))
    command = [require_program("nginx", "nginx"), "-p", tmp_path, "-e", "log", "-c", "nginx.conf"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: is_listening(port), "nginx")
            assert_refused(port)
        finally:
            nginx.terminate()


def test_a_refused_upload_sees_its_429_with_no_proxy(full):
    assert_refused(full.http_port)


def test_a_direct_caller_is_refused_before_it_uploads(full):
    with socket.create_connection(("127.0.0.1", full.http_port), timeout=60) as client:
        client.sendall(f"POST {v2.INFER} HTTP/1.1\r\nHost: x\r\nContent-Length: 20000000\r\n\r\n".encode())
        assert client.recv(4096).startswith(b"HTTP/1.1 429")
