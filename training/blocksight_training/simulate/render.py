"""Writes a visit as a probe of one of the three generations would. The probe's own verdict is left out."""

import random
from dataclasses import replace
from datetime import datetime
from typing import Any

from blocksight_training.simulate.entries import Entries, Generation
from blocksight_training.simulate.record import NXDOMAIN, REFUSED, TIMEOUT, Leg, Record
from blocksight_training.simulate.world import Network, pick

_GENERATIONS = {Generation.LEGACY: 3, Generation.V4: 4, Generation.V5: 3}
_CONTROL_FETCH_FAILURES = {TIMEOUT: TIMEOUT, REFUSED: "connection_refused_error"}


def render(
    chance: random.Random, record: Record, network: Network, time: datetime, row: int
) -> dict[str, Any]:
    generation = pick(chance, _GENERATIONS)
    entries = Entries(chance, generation, network, record.bodies_removed)
    first = record.probe[0]
    for depth, leg in enumerate(record.probe):
        entries.add_hop(leg, depth)
    if generation is Generation.V5:
        # A public resolver may be told the address for the probe's region, or for the control's.
        far = chance.random() < 0.6
        second = record.untouched[0]
        entries.add_second_opinion(
            replace(second, server=record.control[0].server) if record.control and far else second, first
        )
    keys = entries.test_keys()
    if record.crashed:
        keys = {"queries": keys["queries"] if chance.random() < 0.5 else None, "requests": None}
    keys["control"] = _control(record, record.control, generation) if record.control else None
    keys["control_failure"] = None if record.control else TIMEOUT
    return {
        "annotations": {"origin": "blocksight simulator"},
        "data_format_version": "0.2.0",
        "input": first.url,
        "measurement_start_time": f"{time:%Y-%m-%d %H:%M:%S}",
        "measurement_uid": f"{time:%Y%m%d%H%M%S}.000000_{network.country}_webconnectivity_{row:016x}",
        "probe_asn": f"AS{network.asn}",
        "probe_cc": network.country,
        "report_id": f"{time:%Y%m%d}T000000Z_webconnectivity_{network.country}_{network.asn}_n1_simulated",
        "software_name": "blocksight-simulator",
        "test_keys": keys,
        "test_name": "web_connectivity",
        "test_runtime": entries.runtime,
        "test_version": generation.value,
    }


def _control(record: Record, legs: list[Leg], generation: Generation) -> dict[str, Any]:
    first, last = legs[0], legs[-1]
    address = first.server.address
    control: dict[str, Any] = {
        "dns": {"failure": None, "addrs": [address]},
        "http_request": _control_fetch(last),
    }
    if first.layer == "dns":
        failure = "dns_name_error" if first.failure == NXDOMAIN else "dns_server_failure"
        return {**control, "dns": {"failure": failure, "addrs": []}}
    port = 443 if first.secure else 80
    endpoint = f"{address}:{port}"
    control["tcp_connect"] = {endpoint: {"status": first.layer != "tcp"}}
    # It tries the probe's address too, and a forged one is as dead for it as for the probe.
    theirs = record.probe[0]
    if record.mechanism == "dns.forged" and theirs.server != first.server:
        control["tcp_connect"][f"{theirs.server.address}:{port}"] = {"status": theirs.layer != "tcp"}
    if generation is Generation.V5:
        control["ip_info"] = {address: {"asn": first.server.asn}}
        if first.secure and first.reached("tls"):
            control["tls_handshake"] = {endpoint: {"status": first.layer != "tls"}}
    return control


def _control_fetch(leg: Leg) -> dict[str, Any]:
    if leg.failure or leg.reply is None:
        failure = "dns_lookup_error" if leg.layer == "dns" else _CONTROL_FETCH_FAILURES.get(leg.failure or "")
        return {"failure": failure or "unknown_error", "status_code": -1, "body_length": -1, "title": ""}
    return {
        "failure": None,
        "status_code": leg.reply.status,
        "body_length": leg.reply.size if leg.reply.truncated else len(leg.reply.body.encode()),
        "title": leg.reply.title,
        "headers": leg.reply.headers,
    }
