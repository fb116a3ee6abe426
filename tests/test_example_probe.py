"""examples/probe.py, against a local site that works for the control and is then tampered with."""

import json
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import trustme

import blocksight

ROOT = Path(__file__).parents[1]
ARTICLE = (
    "<title>Harbour News</title>" + "<p>The ferry leaves at noon, and the market opens on Sunday.</p>" * 50
)
NOTICE = "<title>Notice</title><p>Access to this website has been blocked by order of the court.</p>"


class Site(BaseHTTPRequestHandler):
    def handle(self):
        if self.server.fault == "reset":
            self.connection.recv(1)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif self.server.fault == "stall":
            while self.connection.recv(4096):
                pass
        elif self.server.tls:
            with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as secured:
                self.rfile, self.wfile = secured.makefile("rb"), secured.makefile("wb", 0)
                super().handle()
        else:
            super().handle()

    def do_GET(self):
        notice = self.server.fault == "notice"
        if self.path == "/" and not notice:
            self.send_response(302)
            self.send_header("Location", "/today")
        else:
            self.send_response_only(403) if notice else self.send_response(200)
        body = (NOTICE if notice else ARTICLE).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def site(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.fault = server.tls = None
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def certify(site, authority):
    site.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(site.tls)


@pytest.mark.parametrize(
    ("scheme", "fault", "mechanism"),
    [
        ("http", None, ""),
        ("https", None, ""),
        ("http", "reset", "http.reset"),
        ("https", "reset", "tls.reset"),
        ("https", "stall", "tls.timeout"),
        ("https", "impostor", "tls.certificate"),
        ("http", "notice", "http.blockpage"),
    ],
)
def test_the_example_probe_gets_its_verdict(site, tmp_path, scheme, fault, mechanism):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    if scheme == "https":
        certify(site, authority)

    def probe(*control):
        url = f"{scheme}://localhost:{site.server_port}/"
        trusting = os.environ | {"SSL_CERT_FILE": str(tmp_path / "authority.pem")}
        return subprocess.check_output(
            [sys.executable, ROOT / "examples/probe.py", url, *control], env=trusting
        )

    (tmp_path / "control.json").write_bytes(probe())
    site.fault = fault
    if fault == "impostor":
        certify(site, trustme.CA())
    [result] = blocksight.classify(probe(tmp_path / "control.json"))
    assert (result.verdict, result.mechanism) == ("blocked" if fault else "ok", mechanism), result.reason


def test_the_smallest_record_in_the_docs_is_blocked():
    record = re.search(r"```json\n(.*?)```", (ROOT / "docs/your-own-probe.md").read_text(), re.S)[1]
    assert blocksight.classify(json.loads(record))[0].mechanism == "tls.reset"
