"""Five simulated days in an invented country, fed to a real watcher."""

import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_START = datetime(2025, 3, 1, tzinfo=UTC)
_NETWORKS = ("AS64500", "AS64501", "AS64502")
_SITES = ("news.example", "chat.example", "shop.example", "mail.example", "maps.example", "wiki.example")
_ADDRESS = "81.10.20.30"
_PAGE = "<html><head><title>Front page</title></head><body>" + "<p>A paragraph.</p>" * 100
_BLOCKED_HOURS = range(74, 96)
_ACTS = {
    range(72): "Three days of the past, in which chat.example never resolves on one network.",
    range(72, 78): "Six more hours. At 02:00 every network starts to reset connections to news.example.",
    range(78, 120): "The rest of that day, and the next. At midnight the resets stop.",
}


def play(folder: Path) -> Iterator[str]:
    """Adds the next act's measurements to `folder`, and yields what happens in them."""
    chance = random.Random(1)
    for hours, story in _ACTS.items():
        rows = (row for hour in hours for network in _NETWORKS for row in _run(chance, hour, network))
        (folder / f"{hours.start:03}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        yield story


def _run(chance: random.Random, hour: int, network: str) -> Iterator[dict[str, Any]]:
    start = _START + timedelta(hours=hour, minutes=chance.randrange(55))
    for step, site in enumerate(_SITES):
        if site == "chat.example" and network == _NETWORKS[0]:
            keys = _test_keys(site, dns_failure="dns_nxdomain_error")
        elif site == "news.example" and hour in _BLOCKED_HOURS:
            keys = _test_keys(site, tls_failure="connection_reset")
        else:
            keys = _test_keys(site, tls_failure="generic_timeout_error" if chance.random() < 0.01 else None)
        yield {
            "test_name": "web_connectivity",
            "test_version": "0.4.3",
            "report_id": f"{start:%Y%m%dT%H%M%SZ}_simulated_XA_{network}",
            "input": f"https://{site}/",
            "measurement_start_time": f"{start + timedelta(seconds=5 * step):%Y-%m-%d %H:%M:%S}",
            "probe_cc": "XA",
            "probe_asn": network,
            "test_keys": keys,
        }


def _test_keys(site: str, dns_failure: str | None = None, tls_failure: str | None = None) -> dict[str, Any]:
    failure, headers = dns_failure or tls_failure, {"Server": "nginx"}
    answers = None if dns_failure else [{"ipv4": _ADDRESS}]
    response = {"code": 0} if failure else {"code": 200, "body": _PAGE, "headers": headers}
    page = {"status_code": 200, "body_length": len(_PAGE), "title": "Front page", "headers": headers}
    return {
        "queries": [{"hostname": site, "engine": "system", "answers": answers, "failure": dns_failure}],
        "tcp_connect": answers and [{"ip": _ADDRESS, "port": 443, "status": {"success": True}}],
        "tls_handshakes": answers and [{"server_name": site, "failure": tls_failure}],
        "requests": [{"request": {"url": f"https://{site}/"}, "response": response, "failure": failure}],
        "control": {"dns": {"addrs": [_ADDRESS], "failure": None}, "http_request": page},
    }
