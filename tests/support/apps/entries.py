"""Writes a situation as the test's raw entries. The probe's own verdict is left out."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from blocksight_training.simulate.pages import HttpReply, signed
from blocksight_training.simulate.record import TIMEOUT
from support.apps.servers import SERVERS, AppServer
from support.apps.situations import OWN_NETWORK, Fault, Situation

Keys = dict[str, Any]

_USUAL_REPLY = HttpReply(404, signed("nginx/0.3.33"), "404 Not Found")
_TOR_STAGES = (0, 5, 10, 15, 25, 50, 75, 90, 100)


def raw_entries(test: str, situation: Situation, asn: int) -> Keys:
    if test == "psiphon":
        return _psiphon(situation.fault)
    if test not in SERVERS:
        return _bootstrap(situation)
    visits = [(server, _visit(server, fault, asn)) for server, fault in _faults(SERVERS[test], situation)]
    if test == "tor":
        return {
            "targets": {f"{server.address}:{server.port}": _target(server, each) for server, each in visits}
        }
    keys: Keys = defaultdict(list)
    for _, entries in visits:
        for name, entry in entries.items():
            keys[name].append(entry)
    return dict(keys)


def _faults(servers: list[AppServer], situation: Situation) -> Iterator[tuple[AppServer, Fault]]:
    # Only versions from before Signal retired that host still try it.
    servers = [each for each in servers if each.role != "retired" or "retired" in (situation.roles or ())]
    hit = [each for each in servers if situation.roles is None or each.role in situation.roles]
    spared = list(dict.fromkeys(each.address for each in hit))[: situation.spared]
    for server in servers:
        meets_it = server in hit and server.address not in spared
        yield server, situation.fault if situation.fault and meets_it else Fault()


def _visit(server: AppServer, fault: Fault, own_asn: int) -> dict[str, Keys]:
    """One entry for each layer that is reached, by the name of its list."""
    entries: dict[str, Keys] = {}
    address = (server.name and fault.address) or server.address
    # Where lookups fail for want of a connection, so do connects to a known address.
    layer = "tcp" if fault.layer == "dns" and not server.name else fault.layer
    secure = server.protocol in ("https", "or_port_dirauth", "obfs4")
    steps = ["dns"] * bool(server.name) + ["tcp"] * (server.protocol != "lookup") + ["tls"] * secure
    failure = None
    for step in steps:
        failure = fault.failure if step == layer else None
        if step == "dns":
            asn = own_asn if fault.asn == OWN_NETWORK else server.asn if fault.asn is None else fault.asn
            answers = None if failure else [{"answer_type": "A", "ipv4": address, "asn": asn}]
            entries["queries"] = {
                "engine": "system",
                "hostname": server.name,
                "answers": answers,
                "failure": failure,
            }
        elif step == "tcp":
            status = {"success": not failure, "failure": failure}
            entries["tcp_connect"] = {"ip": address, "port": server.port, "status": status}
        else:
            entries["tls_handshakes"] = _handshake(server, fault.issuer, failure)
        if failure:
            break
    if server.protocol in ("http", "https", "dir_port"):
        failure = failure or (fault.failure if layer == "http" else None)
        entries["requests"] = _request(server, fault.reply or _USUAL_REPLY, failure)
    return entries


def _handshake(server: AppServer, issuer: str, failure: str | None) -> Keys:
    # Not a real certificate: only its issuer's name is ever read.
    certificate = {"format": "base64", "data": base64.b64encode(f"issued by {issuer}".encode()).decode()}
    return {
        "server_name": server.name,
        "no_tls_verify": not server.name,
        "peer_certificates": [certificate] if failure == "ssl_unknown_authority" else None,
        "failure": failure,
    }


def _request(server: AppServer, reply: HttpReply, failure: str | None) -> Keys:
    url = f"https://{server.name}/" if server.name else f"http://{server.address}:{server.port}/"
    response = (
        {"code": 0} if failure else {"code": reply.status, "headers": reply.headers, "body": reply.body}
    )
    return {"request": {"url": url}, "response": response, "failure": failure}


def _target(server: AppServer, entries: dict[str, Keys]) -> Keys:
    failures = (entry.get("status", entry)["failure"] for entry in entries.values())
    # An obfs4 handshake has no entry: only the target's failure shows it.
    listed = {
        name: [entry]
        for name, entry in entries.items()
        if (name, server.protocol) != ("tls_handshakes", "obfs4")
    }
    return listed | {
        "target_address": f"{server.address}:{server.port}",
        "target_protocol": server.protocol,
        "failure": next(filter(None, failures), None),
    }


def _bootstrap(situation: Situation) -> Keys:
    stages = [stage for stage in _TOR_STAGES if stage <= situation.progress]
    return {
        "bootstrap_time": 0 if situation.fault else 9.5,
        "failure": situation.fault and situation.fault.failure,
        "timeout": 200,
        "tor_logs": [f"Mar 04 09:00:00.000 [notice] Bootstrapped {stage}%" for stage in stages],
    }


def _psiphon(fault: Fault | None) -> Keys:
    if fault and fault.failure == TIMEOUT:
        return {"bootstrap_time": 0, "failure": "unknown_failure: clientlib: tunnel establishment timeout"}
    failure = fault.failure if fault else None
    site = AppServer("site", "https", "www.example.com", "")
    return {
        "bootstrap_time": 5.5,
        "failure": failure,
        "requests": [_request(site, HttpReply(200, {}), failure)],
    }
