"""The servers that each test tries. The names are real; the addresses are from ranges kept for examples."""

from typing import Literal, NamedTuple

Protocol = Literal["lookup", "tcp", "http", "https", "or_port_dirauth", "dir_port", "obfs4"]

_META, _CLOUD = 32934, 64496


class AppServer(NamedTuple):
    role: str
    protocol: Protocol
    name: str
    """Empty if the probe knows the address without a lookup."""
    address: str
    port: int = 443
    asn: int = _CLOUD


def _named(role: str, protocol: Protocol, first: int, *names: str, asn: int = _CLOUD) -> list[AppServer]:
    return [
        AppServer(role, protocol, name, f"203.0.113.{number}", asn=asn)
        for number, name in enumerate(names, first)
    ]


def _numbered(role: str, protocol: Protocol, numbers: range, *ports: int) -> list[AppServer]:
    return [
        AppServer(role, protocol, "", f"198.51.100.{number}", port) for number in numbers for port in ports
    ]


SERVERS = {
    "telegram": [
        *_numbered("main", "http", range(1, 7), 80, 443),
        *_named("web", "https", 1, "web.telegram.org"),
    ],
    "whatsapp": [
        *_named("main", "tcp", 10, *(f"e{number}.whatsapp.net" for number in range(1, 17))),
        *_named("registration", "https", 30, "v.whatsapp.net", asn=_META),
        *_named("web", "https", 31, "web.whatsapp.com", asn=_META),
    ],
    "signal": [
        *_named("other", "https", 40, "storage.signal.org", "cdsi.signal.org", "sfu.voip.signal.org"),
        *_named("main", "https", 43, "chat.signal.org"),
        *_named("retired", "https", 44, "textsecure-service.whispersystems.org"),
        AppServer("uptime", "lookup", "uptime.signal.org", "127.0.0.1", asn=0),
    ],
    "facebook_messenger": [
        *_named("other", "tcp", 50, "star.c10r.facebook.com", "scontent.xx.fbcdn.net", asn=_META),
        *_named("other", "tcp", 52, "external.xx.fbcdn.net", asn=_META),
        *_named("main", "tcp", 53, "b-api.facebook.com", "b-graph.facebook.com", asn=_META),
        *_named("main", "tcp", 55, "edge-mqtt.facebook.com", asn=_META),
        *_named("calls", "lookup", 56, "stun.fbsbx.com", asn=_META),
    ],
    "tor": [
        *_numbered("main", "or_port_dirauth", range(100, 110), 443),
        *_numbered("directory", "dir_port", range(100, 110), 80),
        *_numbered("bridge", "obfs4", range(120, 135), 27015),
    ],
}
