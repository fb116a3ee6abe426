"""Visits a URL as a browser would, and prints each step as a measurement that blocksight reads.

    python3 probe.py URL [CONTROL.json]

CONTROL.json is what this script printed for the same URL on a network with no censor.
"""

import base64
import http.client
import json
import socket
import ssl
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urljoin, urlsplit

TIMEOUT_SECONDS = 10
MOST_REDIRECTS = 10


@contextmanager
def step(entries, depth, **entry):
    """Records one step, with the system's own words for its failure."""
    entries.append(entry)
    entry.update(tags=[f"depth={depth}"], t0=time.monotonic() - START)
    try:
        yield entry
    except (OSError, http.client.HTTPException) as error:
        entry["failure"] = str(error)
        raise
    finally:
        entry["t"] = time.monotonic() - START


def fetch(url, depth, keys):
    parts = urlsplit(url)
    host, port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    with step(keys["requests"], depth, request={"url": url}) as request:
        with step(keys["queries"], depth, hostname=host) as query:
            addresses = socket.gethostbyname_ex(host)[2]
            query["answers"] = [{"ipv4": address} for address in addresses]
        request["address"] = address = f"{addresses[0]}:{port}"
        connection = http.client.HTTPConnection(parts.netloc)
        with step(keys["tcp_connect"], depth, ip=addresses[0], port=port):
            connection.sock = socket.create_connection((addresses[0], port), TIMEOUT_SECONDS)
        if parts.scheme == "https":
            with step(keys["tls_handshakes"], depth, server_name=host, address=address):
                connection.sock = ssl.create_default_context().wrap_socket(
                    connection.sock, server_hostname=host
                )
        connection.request("GET", parts._replace(scheme="", netloc="", fragment="").geturl() or "/")
        reply = connection.getresponse()
        request["response"] = {"code": reply.status, "headers": dict(reply.headers)}
        body = base64.b64encode(reply.read(1 << 19)).decode()
        request["response"]["body"] = {"format": "base64", "data": body}
    return urljoin(url, reply.getheader("location", "")) if 300 < reply.status < 400 else None


def visit(url):
    keys = {"queries": [], "tcp_connect": [], "tls_handshakes": [], "requests": []}
    with suppress(OSError, http.client.HTTPException):
        while url and len(keys["requests"]) < MOST_REDIRECTS:
            url = fetch(url, len(keys["requests"]), keys)
    keys["requests"].reverse()  # OONI lists the newest first.
    return keys


def as_control(keys):
    """A control reports its first lookup and its last answer."""
    query, request = keys["queries"][0], keys["requests"][0]
    response = request.get("response", {})
    return {
        "dns": {
            "failure": query.get("failure"),
            "addrs": [each["ipv4"] for each in query.get("answers", [])],
        },
        "http_request": {
            "failure": request.get("failure"),
            "status_code": response.get("code"),
            "headers": response.get("headers"),
            "body_length": len(base64.b64decode(response.get("body", {}).get("data", ""))),
        },
    }


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    START, began = time.monotonic(), time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
    test_keys = visit(sys.argv[1])
    for path in sys.argv[2:]:
        with open(path) as control:
            test_keys["control"] = as_control(json.load(control)["test_keys"])
    print(json.dumps({"input": sys.argv[1], "measurement_start_time": began, "test_keys": test_keys}))
