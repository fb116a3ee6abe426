"""Ten simulated days in an invented country, up to the present, fed to a real watcher."""

import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from blocksight.analysis.watch.state import StateFolder
from blocksight.analysis.watch.watcher import Watcher
from blocksight.core.errors import UnavailableError
from blocksight.core.terminal import open_console, plain

_HOURS, _RUNS_AN_HOUR, _SITES_A_RUN = 240, 3, 4
_NETWORKS = {"AS64500": "Example Telecom", "AS64501": "Example Mobile", "AS64502": "Example Cable"}
_PLATFORMS = ("android", "ios", "linux", "windows")
_WAVE = ("radio.example", "daily.example", "forum.example", "video.example")
_SITES = (*_WAVE, *(f"{name}.example" for name in ("news", "chat", "shop", "mail", "maps", "wiki")))
_ADDRESS = "81.10.20.30"
_PAGE = "<html><head><title>Front page</title></head><body>" + "<p>A paragraph.</p>" * 10
_BLOCK_HOURS, _WAVE_HOURS, _DARK_HOURS = range(146, 176), range(212, _HOURS), range(222, _HOURS)
_ACTS = {
    range(144): "Six days of the past, in which chat.example never resolves on one network.",
    range(144, 150): "Six more hours, in which every network starts to reset connections to news.example.",
    range(150, 210): "The resets go on for a day, and stop.",
    range(210, 222): "Later, four sites are blocked at once.",
    range(222, _HOURS): "Then the probes of two networks fall silent.",
}


def show_demo(folder: Path, watcher: Watcher, state: StateFolder, url: str | None) -> None:
    """`watcher` follows `folder`."""
    console, chance = open_console(), random.Random(1)
    first_hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=_HOURS)
    console.print("Everything below is simulated.\n")
    for hours, story in _ACTS.items():
        rows = (
            row
            for hour in hours
            for network in [*_NETWORKS] * _RUNS_AN_HOUR
            for row in _run(chance, first_hour, hour, network)
        )
        (folder / f"{hours.start:03}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        console.print(plain(f"{story} The watcher says:", "bold"), end="\n\n")
        if not watcher.once():
            raise UnavailableError("the demo stopped at the fault above")
    console.print(plain(f"The page is {f'{url}/' if url else state.folder / 'index.html'}"), soft_wrap=True)
    console.print(plain(f"The state folder is {state.folder}"), soft_wrap=True)


def _run(chance: random.Random, first_hour: datetime, hour: int, network: str) -> Iterator[dict[str, Any]]:
    if hour in _DARK_HOURS and network != "AS64502":
        return
    start, platform = (
        first_hour + timedelta(hours=hour, seconds=chance.randrange(3500)),
        chance.choice(_PLATFORMS),
    )
    for step, site in enumerate(chance.sample(_SITES, _SITES_A_RUN)):
        if (site == "chat.example" and network == "AS64500") or (site in _WAVE and hour in _WAVE_HOURS):
            keys = _test_keys(site, dns_failure="dns_nxdomain_error")
        elif site == "news.example" and hour in _BLOCK_HOURS:
            keys = _test_keys(site, tls_failure="connection_reset")
        else:
            keys = _test_keys(site, tls_failure="generic_timeout_error" if chance.random() < 0.01 else None)
        yield {
            "test_name": "web_connectivity",
            "test_version": "0.4.3",
            "software_name": f"ooniprobe-{platform}",
            "annotations": {"platform": platform},
            "report_id": f"simulated-{start:%d%H%M%S}-{network}",
            "input": f"https://{site}/",
            "test_start_time": f"{start:%Y-%m-%d %H:%M:%S}",
            "measurement_start_time": f"{start + timedelta(seconds=5 * step):%Y-%m-%d %H:%M:%S}",
            "probe_cc": "XA",
            "probe_asn": network,
            "probe_network_name": _NETWORKS[network],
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
