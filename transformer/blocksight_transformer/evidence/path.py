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
    plain_address,
    spellings,
)
from blocksight_transformer.evidence.content import response_headers
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES, FailureKind, kind_of
from blocksight_transformer.evidence.lookup import Lookup, Resolvers
from blocksight_transformer.measurement import Connect, Fetch, Handshake, NetworkKeys, Operation, Response

Layer = Literal["dns", "tcp", "tls", "http"]

REDIRECTS = (301, 302, 303, 307, 308)

_NO_ROUTE = (FailureKind.OFFLINE, FailureKind.UNREACHABLE, FailureKind.PROBE_ERROR)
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

    @property
    def got_no_address(self) -> bool:
        return self.layer == "dns" and self.failure is not FailureKind.BOGON

    @property
    def layer_is_known(self) -> bool:
        """A request that was reset or timed out does not say whether its handshake had ended."""
        return self.layer != "tls" or not isinstance(self.entry, Fetch) or self.failure in _LAYER_OF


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
    verified_elsewhere: frozenset[str] = frozenset()
    """If the hop failed: the addresses from other resolvers at which the probe verified the host by TLS."""
    _headers: dict[str, str] | None = None

    @property
    def headers(self) -> dict[str, str]:
        if self._headers is None:
            self._headers = response_headers(self.response) if self.response else {}
        return self._headers

    @property
    def usable_lookup(self) -> Lookup | None:
        """Censors often forge one family's answer alone. The other is no help if it cannot be reached."""
        if self.lookup is None or ":" not in "".join(self.lookup.addresses):
            return self.lookup
        if any(_is_ipv6(each) and not each.failure for each in self.connects):
            return self.lookup
        # A forged private address has no route either, so it does not show that the device lacks IPv4.
        ipv4 = self.lookup.of_family(ipv6=False)
        native = self.connects and all(_is_ipv6(each) and not _is_translated(each) for each in self.connects)
        return (
            self.lookup.of_family(ipv6=True) if native and not any(map(is_private, ipv4.addresses)) else ipv4
        )

    @property
    def tried(self) -> set[str]:
        """The addresses at which the probe got furthest, as far as the record shows."""
        furthest = [each for each in self.connects if not each.failure] or self.connects
        lookup = self.usable_lookup
        known = lookup.addresses if lookup else {self.url.host}
        addresses = {each.ip for each in furthest if each.ip} or known
        return {plain_address(address) for address in addresses if is_address(address)}

    @property
    def shook_hands(self) -> bool:
        return any(not (each.failure or each.no_tls_verify) for each in self.handshakes)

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
        if hop.stop.layer == "tls" and not hop.handshakes:
            hop.stop = _with_its_handshake(hop.stop, url.host, keys)
        hop.verified_elsewhere = _verified_elsewhere(hop, keys)
    return hop


def address_tried(hop: Hop) -> str | None:
    """One address that the probe was sent to. Of several, always the same one, and IPv4 first."""
    return min(hop.tried, key=lambda address: (":" in address, address), default=None)


def _with_its_handshake(stop: Stop, host: str, keys: NetworkKeys) -> Stop:
    """Without tags, a later hop's handshake is known by its name and by failing as the request did."""
    failure = stop.entry and stop.entry.failure
    for handshake in keys.tls_handshakes or ():
        if handshake.failure == failure and fold_name(handshake.server_name or "") in spellings(host):
            return stop._replace(entry=handshake)
    return stop


def _verified_elsewhere(hop: Hop, keys: NetworkKeys) -> frozenset[str]:
    names = spellings(hop.url.host)
    verified = (
        address_of(handshake.address or "")
        for handshake in keys.tls_handshakes or ()
        if not (handshake.failure or handshake.no_tls_verify)
        and fold_name(handshake.server_name or "") in names
    )
    return frozenset(address for address in verified if not _is_systems(address, hop))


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
    ]
    for connect in hop.connects:
        if connect.failure:
            hop.connects = _without_missing_family(hop.connects)
            break
    if keys.tls_handshakes:
        names = spellings(hop.url.host)
        hop.handshakes = [
            handshake
            for handshake in keys.tls_handshakes
            if (not (name := handshake.server_name) or name in names or fold_name(name) in names)
            and (not handshake.tags or handshake.depth_tag in tags)
            and (not handshake.address or _is_systems(address_of(handshake.address), hop))
        ]


def _without_missing_family(connects: Sequence[Connect]) -> list[Connect]:
    """Many devices have no IPv6, and some no IPv4. Their errors in that family say nothing."""
    kept = [each for each in connects if not (_is_ipv6(each) and _failed_with(each, _NO_ROUTE))]
    over_ipv6 = [each for each in kept if _is_ipv6(each)]
    if not over_ipv6:
        return kept
    # A censor can make a host unreachable too. But a network that translates addresses has no IPv4.
    excuses = _NO_ROUTE if any(map(_is_translated, over_ipv6)) else (FailureKind.OFFLINE,)
    return [each for each in kept if not _failed_with(each, excuses)]


def _is_ipv6(connect: Connect) -> bool:
    return ":" in (connect.ip or "")


def _is_translated(connect: Connect) -> bool:
    return plain_address(connect.ip or "") != connect.ip


def _failed_with(entry: Operation, kinds: Sequence[FailureKind]) -> bool:
    return bool(entry.failure) and kind_of(entry.failure or "") in kinds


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
