"""One hop of the path that a browser or an app would take: lookup, connect, handshake and request."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from blocksight.core.hosts import (
    Url,
    address_of,
    fold_name,
    is_address,
    is_private,
    spellings,
)
from blocksight_transformer.evidence.content import response_headers
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES, FailureKind, kind_of
from blocksight_transformer.evidence.lookup import Lookup, Resolvers
from blocksight_transformer.measurement import Connect, Fetch, Handshake, NetworkKeys, Operation, Response

Layer = Literal["dns", "tcp", "tls", "http"]

REDIRECTS = (301, 302, 303, 307, 308)

_LAYER_OF: dict[FailureKind, Layer] = {
    **dict.fromkeys((FailureKind.DENIED, FailureKind.LOOKUP_FAILED, FailureKind.BOGON), "dns"),
    **dict.fromkeys(
        (FailureKind.REFUSED, FailureKind.UNREACHABLE, FailureKind.CONNECT_FAILED, FailureKind.OFFLINE), "tcp"
    ),
    **dict.fromkeys((*CERTIFICATE_FAILURES, FailureKind.HANDSHAKE_FAILED), "tls"),
    FailureKind.BAD_REDIRECT: "http",
}


class Stop(NamedTuple):
    layer: Layer
    failure: FailureKind
    entry: Operation | None = None


class Hop(msgspec.Struct, gc=False):
    url: Url
    lookup: Lookup | None = None
    connects: Sequence[Connect] = ()
    handshakes: Sequence[Handshake] = ()
    response: Response | None = None
    status: int = 0
    verified: bool = False
    """Whether the answer came over TLS that proves who sent it."""
    stop: Stop | None = None
    proved_elsewhere: bool = False
    """Whether the hop failed, while TLS verified the host at an address from another resolver."""
    _headers: dict[str, str] | None = None

    @property
    def headers(self) -> dict[str, str]:
        if self._headers is None:
            self._headers = response_headers(self.response) if self.response else {}
        return self._headers

    @property
    def usable_lookup(self) -> Lookup | None:
        """Censors often forge the IPv4 answer alone. A true IPv6 one is no help if it cannot be reached."""
        if self.lookup is None or any(":" in (each.ip or "") and not each.failure for each in self.connects):
            return self.lookup
        return self.lookup.over_ipv4()

    @property
    def redirects(self) -> bool:
        return self.status in REDIRECTS


def status_of(fetch: Fetch) -> int:
    code = fetch.response.code if fetch.response else None
    return code if code and 0 < code < 1000 else 0


def is_telling(entry: Operation) -> bool:
    return bool(entry.failure) and kind_of(entry.failure or "") is not FailureKind.PROBE_ERROR


def trace_hop(
    url: Url, keys: NetworkKeys, resolvers: Resolvers, fetch: Fetch | None = None, depth: int = 0
) -> Hop:
    """Gather one endpoint's entries, and find where they stop. `depth` counts the redirects before it."""
    hop = Hop(url, None if is_address(url.host) else resolvers.system(url.host, depth))
    status = status_of(fetch) if fetch else 0
    # Before 0.5, the first hop alone has connects and handshakes, and they are apart from its request.
    if depth == 0 or fetch is None or fetch.address:
        _attach_attempts(hop, keys, depth)
    if not status or (fetch and fetch.address and not _is_systems(address_of(fetch.address), hop)):
        hop.stop = _stop_before_http(hop)
    if fetch is not None and hop.stop is None:
        hop.response, hop.status = fetch.response, status
        hop.verified = url.secure and status > 0
        for handshake in hop.handshakes:
            hop.verified &= not handshake.no_tls_verify
        if fetch.failure:
            hop.stop = _stop_of_fetch(hop, fetch, kind_of(fetch.failure))
    if hop.stop is not None:
        hop.proved_elsewhere = _proved_elsewhere(hop, keys)
    return hop


def _proved_elsewhere(hop: Hop, keys: NetworkKeys) -> bool:
    return any(
        not (handshake.failure or handshake.no_tls_verify)
        and handshake.server_name == hop.url.host
        and not _is_systems(address_of(handshake.address or ""), hop)
        for handshake in keys.tls_handshakes or ()
    )


def _is_systems(address: str, hop: Hop) -> bool:
    return hop.lookup is None or address in hop.lookup.addresses or not is_address(address)


def _attach_attempts(hop: Hop, keys: NetworkKeys, depth: int) -> None:
    if hop.lookup is None and depth and not is_address(hop.url.host):
        return
    port, tags = hop.url.port, (f"depth={depth}", None)
    hop.connects = [
        connect
        for connect in keys.tcp_connect or ()
        if (connect.port == port or connect.port is None)
        and (not connect.tags or connect.depth_tag in tags)
        and _is_systems(connect.ip or "", hop)
        and not (connect.failure and _is_unroutable_ipv6(connect.ip or "", connect.failure))
    ]
    if keys.tls_handshakes:
        names = spellings(hop.url.host)
        hop.handshakes = [
            handshake
            for handshake in keys.tls_handshakes
            if (not (name := handshake.server_name) or name in names or fold_name(name) in names)
            and (not handshake.tags or handshake.depth_tag in tags)
            and (not handshake.address or _is_systems(address_of(handshake.address), hop))
        ]


def _is_unroutable_ipv6(address: str, failure: str) -> bool:
    return ":" in address and kind_of(failure) in (
        FailureKind.OFFLINE,
        FailureKind.UNREACHABLE,
        FailureKind.PROBE_ERROR,
    )


def _stop_before_http(hop: Hop) -> Stop | None:
    lookup = hop.usable_lookup
    if lookup is not None and lookup.failure is not None:
        return Stop("dns", lookup.failure)
    if not hop.connects and lookup and lookup.addresses and all(map(is_private, lookup.addresses)):
        # Probes do not connect to loopback.
        return Stop("dns", FailureKind.BOGON)
    return _if_all_failed("tcp", hop.connects) or _if_all_failed(
        "tls", hop.handshakes if hop.url.secure else ()
    )


def _if_all_failed(layer: Layer, attempts: Sequence[Operation]) -> Stop | None:
    if not attempts or not all(attempt.failure for attempt in attempts):
        return None
    telling = max(attempts, key=is_telling)
    return Stop(layer, kind_of(telling.failure or ""), telling)


def _stop_of_fetch(hop: Hop, fetch: Fetch, failure: FailureKind) -> Stop:
    # Some records put the failure of a redirect's target on the redirect itself.
    if hop.status and not (hop.redirects and failure in _LAYER_OF):
        return Stop("http", failure, fetch)
    if failure in _LAYER_OF:
        return Stop(_LAYER_OF[failure], failure, fetch)
    shook_hands = hop.handshakes and not any(is_telling(handshake) for handshake in hop.handshakes)
    return Stop("tls" if hop.url.secure and not shook_hands else "http", failure, fetch)
