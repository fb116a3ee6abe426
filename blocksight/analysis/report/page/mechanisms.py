"""What each mechanism means, for a reader who is no engineer."""

from blocksight.core.terminal import printable

_MEANINGS = {
    "dns.nxdomain": "Asked for the site's address, the network said that there is no such name.",
    "dns.failure": "Asked for the site's address, the network answered with an error.",
    "dns.timeout": "Asked for the site's address, the network never answered.",
    "dns.bogon": "Asked for the site's address, the network gave a private one that leads nowhere outside.",
    "dns.sinkhole": "Asked for the site's address, the network gave one known to be used for blocking.",
    "dns.forged": "Asked for the site's address, the network gave a false one.",
    "tcp.refused": "The connection to the site's address was refused.",
    "tcp.reset": "The connection to the site's address was cut as it opened.",
    "tcp.timeout": "Attempts to connect to the site's address got no answer.",
    "tcp.unreachable": "The network said that it has no route to the site's address.",
    "tls.reset": "The connection was cut while encryption was set up, when the site's name is visible.",
    "tls.closed": "The connection was closed while encryption was set up, when the site's name is visible.",
    "tls.timeout": "The connection went silent while encryption was set up, when the site's name is visible.",
    "tls.certificate": "What answered could not prove that it was the site: its certificate was not valid.",
    "http.reset": "The connection was cut after the page was asked for.",
    "http.closed": "The connection was closed before the page arrived.",
    "http.timeout": "The page was asked for, but no answer came.",
    "http.throttling": "The page began to arrive, then slowed to a halt.",
    "http.blockpage": "Another page, such as a notice of blocking, came in place of the site.",
}
_LAYERS = {
    "dns": "Looking up the site's address failed, or gave a wrong answer.",
    "tcp": "The connection to the site's address failed.",
    "tls": "The connection failed while encryption was set up.",
    "quic": "The connection failed over QUIC, a newer way to carry encrypted traffic.",
    "http": "The connection opened, but the page did not arrive as it should.",
}
_OTHER = "The site or app could not be reached. The reasons of its measurements say how."


def meaning_of(mechanism: str) -> str:
    """Results can come from a later version, so a mechanism that is not listed is explained by its layer."""
    return _MEANINGS.get(mechanism) or _LAYERS.get(mechanism.partition(".")[0], _OTHER)


def mechanism_name(mechanism: str) -> str:
    """A row that a label made `blocked` may have no mechanism."""
    return printable(mechanism) or "unspecified"
