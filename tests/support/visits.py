"""One visit to a healthy site as each version of the test records it, with a choice of witnesses."""

from support.measurements import (
    ELSEWHERE,
    SITE,
    connect,
    control,
    failed_fetch,
    fetch,
    handshake,
    measurement,
    query,
)

VERSIONS = ("legacy", "0.4", "0.5")
CONTROL = ("lookup", "connect", "handshake", "page")
"""The control's steps. With any of them but the last, its request for the page fails."""
RESOLVERS = ("udp", "doh", "dead doh")
"""Version 0.5 asks these too, and shakes hands at the address that they give."""

CACHE, NEIGHBOUR, PRIVATE = "95.10.10.12", "81.10.20.99", "10.10.34.35"
"""The provider's cache serves the site. `NEIGHBOUR`, beside the site, and `ELSEWHERE` serve other sites."""
_NETWORKS = {SITE: 64800, NEIGHBOUR: 64800, ELSEWHERE: 64700, CACHE: 64512, PRIVATE: 0}


def visit(version, stop, witnesses, address=SITE, host="harbour.example", secure=True):
    """`stop` is the layer and the failure, or None. `address` is the answer of the device's resolver."""
    layer, failure = stop or (None, None)
    url, port = (f"https://{host}/", 443) if secure else (f"http://{host}/", 80)
    new = version == "0.5"
    tags = {"tags": ["classic", "depth=0"]} if new else {}

    def at(step):
        return failure if layer == step else None

    answers = [] if layer == "dns" else [address]
    asn = None if version == "legacy" else _NETWORKS[address]
    queries = [
        query(host, *answers, failure=at("dns"), asn=asn, engine="getaddrinfo" if new else "system", **tags)
    ]
    connects = [connect(each, port, at("tcp"), **tags) for each in answers]
    # Version 0.5 shakes hands with a cleartext site too.
    shook = (
        (secure or (new and address in (SITE, CACHE))) and version != "legacy" and layer not in ("dns", "tcp")
    )
    handshakes = [handshake(host, at("tls"), address=f"{address}:443", **tags)] if shook else []
    place = {"address": f"{address}:{port}", **tags} if new else {}
    path = [failed_fetch(url, failure, **place) if stop else fetch(url, **place)]
    if new and layer in ("dns", "tcp", "tls"):
        path = []

    for engine in RESOLVERS if new else ():
        if engine == "dead doh" and engine in witnesses:
            queries.append(query(host, failure="connection_reset", engine="doh"))
        elif engine in witnesses:
            queries.append(query(host, SITE, asn=_NETWORKS[SITE], engine=engine))
            if answers != [SITE]:
                connects.append(connect(SITE, tags=["depth=0"]))
                handshakes.append(handshake(host, address=f"{SITE}:443", tags=["depth=0"]))

    keys = {"queries": queries, "tcp_connect": connects, "tls_handshakes": handshakes}
    return measurement(url, path, **keys, **_control(host, port, {SITE, *answers} - {PRIVATE}, witnesses))


def _control(host, port, addresses, witnesses):
    if set(CONTROL).isdisjoint(witnesses):
        return {"control": None, "control_failure": "generic_timeout_error"}
    found = control(failure=None if "page" in witnesses else "unknown_error")
    if "lookup" in witnesses:
        found["ip_info"] = {each: {"asn": _NETWORKS[each]} for each in addresses}
    else:
        del found["dns"]
    if "connect" in witnesses:
        found["tcp_connect"] = {f"{each}:{port}": {"status": True} for each in addresses}
    if "handshake" in witnesses:
        found["tls_handshake"] = {
            f"{each}:443": {"server_name": host, "status": True}
            if each in (SITE, CACHE)
            else {"server_name": host, "status": False, "failure": "ssl_invalid_hostname"}
            for each in addresses
        }
    return {"control": found}
