"""What can happen to each app: blocks at each layer, and the faults that look like one."""

from collections.abc import Collection
from typing import NamedTuple

from blocksight_training.simulate.pages import HttpReply, signed
from blocksight_training.simulate.record import EOF, NXDOMAIN, REFUSED, RESET, SERVFAIL, TIMEOUT

OWN_NETWORK = -1
"""Stands for the probe's AS number."""


class Fault(NamedTuple):
    """What a server's visitors meet. With no layer, nothing fails outright."""

    layer: str = ""
    failure: str | None = None
    address: str = ""
    """The resolver's answer in place of the server's address, with its network."""
    asn: int | None = None
    reply: HttpReply | None = None
    issuer: str = "Example Filter"


class Situation(NamedTuple):
    mechanism: str = ""
    """Empty unless a censor is at work."""
    fault: Fault | None = None
    roles: Collection[str] | None = None
    """The servers that meet the fault; None for all."""
    spared: int = 0
    """How many addresses among those escape it."""
    version: str = "0.5.1"
    progress: int = 100
    """For the tests that start Tor: how far it gets, in percent."""


_NOTICE = HttpReply(
    403, {"Content-Type": "text/html"}, "Notice", "Access to this site is blocked by court order."
)
_PORTAL = HttpReply(
    200,
    signed("nginx"),
    "Guest Wi-Fi",
    'Welcome. Log in to use the internet. <form><input name="room"><input type="password"></form>',
)

_ANDROID = "android_dns_cache_no_data"
_WORKS = {"works": Situation()}
_BY_ADDRESS = {
    "dropped": Situation("tcp.timeout", Fault("tcp", TIMEOUT)),
    "refused": Situation("tcp.refused", Fault("tcp", REFUSED)),
    "no route": Situation(fault=Fault("tcp", "network_unreachable")),
}
_BY_NAME = {
    "denied": Situation("dns.nxdomain", Fault("dns", NXDOMAIN)),
    "private answer": Situation("dns.bogon", Fault("tcp", TIMEOUT, "10.10.34.34", 0)),
    "provider's answer": Situation("dns.forged", Fault("tcp", REFUSED, "192.0.2.1", OWN_NETWORK)),
    "resolver out of reach": Situation(fault=Fault("dns", SERVFAIL)),
    "phone offline": Situation(fault=Fault("dns", _ANDROID)),
}
_IN_THE_HANDSHAKE = {
    "handshake reset": Situation("tls.reset", Fault("tls", RESET)),
    "handshake dropped": Situation("tls.timeout", Fault("tls", TIMEOUT)),
}
_INTERCEPTED = {"intercepted": Situation("tls.certificate", Fault("tls", "ssl_unknown_authority"))}
_WEB_CLIENT = {"web client reset": Situation("tls.reset", Fault("tls", RESET), ["web"])}
_ODD_STATUS = {
    "odd status": Situation(fault=Fault(reply=HttpReply(503, signed("nginx"))), roles=["web", "other"])
}
_BOOTSTRAP = {
    **_WORKS,
    "stalls in its first handshake": Situation("tls.timeout", Fault("tls", TIMEOUT), progress=10),
    "slow network": Situation(fault=Fault("http", TIMEOUT), progress=50),
    "does not start": Situation(fault=Fault("tcp", TIMEOUT), progress=0),
}

SITUATIONS: dict[str, dict[str, Situation]] = {
    "telegram": {
        **_WORKS,
        **_BY_ADDRESS,
        **_WEB_CLIENT,
        **_ODD_STATUS,
        "all but one dropped": Situation("tcp.timeout", Fault("tcp", TIMEOUT), spared=1),
        "requests reset": Situation("http.reset", Fault("http", RESET)),
        "block page": Situation("http.blockpage", Fault(reply=_NOTICE), ["main"]),
        "web client denied": Situation("dns.nxdomain", Fault("dns", NXDOMAIN), ["web"]),
        "web client denied on Android": Situation("dns.nxdomain", Fault("dns", _ANDROID), ["web"]),
        "web client dropped": Situation("tls.timeout", Fault("tls", TIMEOUT), ["web"]),
        "web client slow": Situation(fault=Fault("http", TIMEOUT), roles=["web"]),
        "web client's lookup fails": Situation(fault=Fault("dns", SERVFAIL), roles=["web"]),
        "two data centres reset": Situation("http.reset", Fault("http", RESET), ["main"], spared=4),
        "one data centre reset": Situation(fault=Fault("http", RESET), roles=["main"], spared=5),
        "two dead data centres": Situation(fault=Fault("tcp", TIMEOUT), roles=["main"], spared=4),
        "captive portal": Situation(fault=Fault(reply=_PORTAL), roles=["main"]),
        "dead connection": Situation(fault=Fault("dns", TIMEOUT)),
    },
    "whatsapp": {
        **_WORKS,
        **_BY_ADDRESS,
        **_BY_NAME,
        **_IN_THE_HANDSHAKE,
        **_INTERCEPTED,
        **_WEB_CLIENT,
        **_ODD_STATUS,
        "most chat servers dropped": Situation("tcp.timeout", Fault("tcp", TIMEOUT), ["main"], spared=3),
        "three dead chat servers": Situation(fault=Fault("tcp", TIMEOUT), roles=["main"], spared=13),
        "registration denied": Situation("dns.nxdomain", Fault("dns", NXDOMAIN), ["registration"]),
    },
    "signal": {
        **_WORKS,
        **_BY_ADDRESS,
        **_BY_NAME,
        **_IN_THE_HANDSHAKE,
        **_INTERCEPTED,
        **_ODD_STATUS,
        "other hosts reset": Situation("tls.reset", Fault("tls", RESET), ["other"]),
        "one dead host": Situation(fault=Fault("tcp", TIMEOUT), roles=["other"], spared=2),
        "chat host reset": Situation("tls.reset", Fault("tls", RESET), ["main"]),
        "chat host slow": Situation(fault=Fault("tcp", TIMEOUT), roles=["main"]),
        "retired host": Situation(fault=Fault("dns", NXDOMAIN), roles=["retired"], version="0.2.3"),
        "new certificate authority": Situation(
            fault=Fault("tls", "ssl_unknown_authority", issuer="Signal Messenger"), version="0.2.0"
        ),
    },
    "facebook_messenger": {
        **_WORKS,
        **_BY_ADDRESS,
        **_BY_NAME,
        "stranger's address": Situation("dns.forged", Fault(address="192.0.2.77", asn=64511)),
        "chat hosts denied": Situation("dns.nxdomain", Fault("dns", NXDOMAIN), ["main"]),
        "one dead host": Situation(fault=Fault("tcp", TIMEOUT), roles=["other"], spared=2),
        "one dead address of two hosts": Situation(
            fault=Fault("tcp", TIMEOUT, "203.0.113.99"), roles=["main"], spared=1
        ),
        "addresses in another network": Situation(fault=Fault(asn=64511)),
        "addresses in no list": Situation(fault=Fault(asn=0)),
    },
    "tor": {
        **_WORKS,
        **_BY_ADDRESS,
        **_IN_THE_HANDSHAKE,
        "all but one dropped": Situation("tcp.timeout", Fault("tcp", TIMEOUT), spared=1),
        "only bridges left": Situation("tls.closed", Fault("tls", EOF), ["main"]),
        "dead bridges": Situation(fault=Fault("tcp", TIMEOUT), roles=["bridge"]),
        "stale list of authorities": Situation(fault=Fault("tcp", REFUSED), roles=["main"], spared=5),
    },
    "vanilla_tor": {
        **_BOOTSTRAP,
        "stalls at its first connection": Situation("tcp.timeout", Fault("tcp", TIMEOUT), progress=5),
    },
    "torsf": _BOOTSTRAP,
    "psiphon": {
        **_WORKS,
        "slow network": Situation(fault=Fault("tcp", TIMEOUT)),
        "site behind the tunnel fails": Situation(fault=Fault("http", EOF)),
    },
}
