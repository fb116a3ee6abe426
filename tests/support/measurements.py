"""Builds small web_connectivity measurements, independently of the simulator that trains the model."""

import json
from urllib.parse import urlsplit

SITE = "81.10.20.30"
ELSEWHERE = "62.40.50.60"
ARTICLE = "<html><head><title>Harbour Post</title><script></script></head><body>" + "<p>Tides.</p>" * 900
NOTICE = "<html><title>Notice</title><body>This website has been blocked by order of the regulator.</body>"
SIGNED = {"Server": "nginx", "Date": "Mon, 06 May 2024 10:00:00 GMT"}


def query(host, *addresses, failure=None, asn=None, engine="system", **more):
    answers = [{"ipv6" if ":" in address else "ipv4": address, "asn": asn} for address in addresses]
    return {"hostname": host, "engine": engine, "answers": answers or None, "failure": failure, **more}


def connect(address=SITE, port=443, failure=None, **more):
    return {"ip": address, "port": port, "status": {"success": not failure, "failure": failure}, **more}


def handshake(host, failure=None, **more):
    return {"server_name": host, "failure": failure, **more}


def fetch(url, status=200, body=ARTICLE, headers=SIGNED, failure=None, **more):
    response = {"code": status, "body": body, "headers": headers}
    return {"request": {"url": url}, "response": response, "failure": failure, **more}


def failed_fetch(url, failure, **more):
    return fetch(url, 0, "", None, failure, **more)


def redirect(url, target, headers=SIGNED, **more):
    return fetch(url, 302, "", {**headers, "Location": target}, **more)


def control(*addresses, failure=None, dns_failure=None, status=200, headers=SIGNED, **more):
    page = {"status_code": status, "body_length": len(ARTICLE), "title": "Harbour Post", "headers": headers}
    return {
        "dns": {"addrs": [] if dns_failure else list(addresses or [SITE]), "failure": dns_failure},
        "http_request": {"failure": failure, "status_code": -1, "body_length": -1} if failure else page,
        **more,
    }


def measurement(url="https://harbour.example/", path=None, header=None, **keys):
    """A clean load, but for `keys`. `path` lists the requests oldest first."""
    parts = urlsplit(url)
    secure = parts.scheme == "https"
    test_keys = {
        "queries": [query(parts.hostname, SITE)],
        "tcp_connect": [connect(port=443 if secure else 80)],
        "tls_handshakes": [handshake(parts.hostname)] if secure else None,
        "requests": [fetch(url)] if path is None else path[::-1],
        "control": control(),
        "control_failure": None,
    }
    return json.dumps(
        {
            "test_name": "web_connectivity",
            "test_version": "0.4.3",
            "report_id": "20240506T100000Z_webconnectivity_XA_64512_n1_test",
            "input": url,
            "measurement_start_time": "2024-05-06 10:00:00",
            "probe_cc": "XA",
            "probe_asn": "AS64512",
            "test_keys": test_keys | keys,
            **(header or {}),
        }
    ).encode()
