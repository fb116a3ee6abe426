"""Whether the system resolver told the truth, judged against the control."""

from math import nan
from typing import NamedTuple

from blocksight.core.hosts import is_address, is_private, neighbourhood
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Lookup, Resolvers
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.fingerprints import Fingerprints


class DnsCheck(NamedTuple):
    mismatch: float
    how: str = ""
    """Set when the answer is the likely cause of whatever went wrong after it."""
    words: str = ""
    depth: int = 0
    """The redirects before the hop that got this answer."""

    @property
    def false_on_its_face(self) -> bool:
        return self.how in ("bogon", "sinkhole")


_UNKNOWN = DnsCheck(nan)
_AGREES = DnsCheck(0.0)


def denial_score(hops: list[Hop]) -> float:
    """1 for a denied name; 0.5 for a lookup that merely failed, as lookups also do without a censor."""
    stop = hops[-1].stop
    if stop is not None and stop.layer == "dns" and stop.failure is not FailureKind.BOGON:
        return 1.0 if stop.failure is FailureKind.DENIED else 0.5
    return 0.0 if any(hop.lookup for hop in hops) else nan


def check_dns(
    hops: list[Hop],
    resolvers: Resolvers,
    control: ControlView | None,
    probe_network: int | None,
    fingerprints: Fingerprints | None,
) -> DnsCheck:
    first, last = hops[0], hops[-1]
    proven = {hop.url.host for hop in hops if hop.verified}
    # The control looks up the first host alone. Without its page, it may have met the same answer later.
    comparable = hops if control is None or control.status else hops[:1]
    judged: set[Lookup] = set()
    for depth, hop in enumerate(comparable):
        if hop.url.host in proven or (lookup := hop.usable_lookup) is None or lookup in judged:
            continue
        judged.add(lookup)
        if false := _false_answer(hop, lookup, resolvers, control, fingerprints):
            return false._replace(depth=depth)
    if last.proved_elsewhere and (refuted := _refuted_answer(last, resolvers, control)):
        return refuted._replace(depth=len(hops) - 1)
    if control is None:
        return _UNKNOWN
    if last.stop is not None and last.stop.layer == "dns" and last.stop.failure is not FailureKind.BOGON:
        if resolvers.encrypted(last.url.host).failure is FailureKind.DENIED:
            return _AGREES
        # The control's page shows that it resolved the later hosts too.
        return DnsCheck(1.0) if control.status or (last is first and control.addresses) else _AGREES
    if first.lookup is None:
        return _UNKNOWN
    lookup = None if first.url.host in proven else first.usable_lookup
    if lookup is None or not lookup.addresses.isdisjoint(control.answers):
        return _AGREES
    return _compare_answers(first, lookup, resolvers, control, probe_network)


def _refuted_answer(hop: Hop, resolvers: Resolvers, control: ControlView | None) -> DnsCheck | None:
    """The probe proved the site at another resolver's address. That needs no control, which censors block."""
    lookup, encrypted = hop.usable_lookup, resolvers.encrypted(hop.url.host)
    if hop.stop is None or lookup is None or not encrypted.addresses:
        return None
    witness = "though the site is at the address that encrypted DNS gave"
    if hop.stop.failure is FailureKind.DENIED and control is None:
        return DnsCheck(1.0, "nxdomain", f"The resolver said that {hop.url.host} has no address, {witness}")
    published = encrypted.addresses | (control.answers | control.verified if control else set())
    if (
        hop.stop.failure is FailureKind.BAD_CERTIFICATE
        and lookup.addresses.isdisjoint(published)
        and lookup.networks.isdisjoint(encrypted.networks)
    ):
        return DnsCheck(
            1.0, "forged", f"The resolver answered for {hop.url.host} with another address, {witness}"
        )
    return None


def _false_answer(
    hop: Hop,
    lookup: Lookup,
    resolvers: Resolvers,
    control: ControlView | None,
    fingerprints: Fingerprints | None,
) -> DnsCheck | None:
    """An answer that is wrong on its face, unless the site really publishes it."""
    reference = control.answers if control else set()
    if not lookup.addresses.isdisjoint(reference):
        return None
    answers = lookup.addresses | lookup.aliases
    sinkhole = fingerprints.sinkhole(sorted(answers - reference)) if fingerprints else None
    private = lookup.failure is FailureKind.BOGON or any(map(is_private, lookup.addresses))
    if not sinkhole and not private:
        return None
    if private and control and control.has_private_address:
        return None
    vouched_for = resolvers.encrypted(hop.url.host).addresses | (control.verified if control else set())
    if not lookup.addresses.isdisjoint(vouched_for):
        return None
    resolver = f"The resolver answered for {hop.url.host} with"
    named = f" (fingerprint {sinkhole.name})" if sinkhole else ""
    if private:
        return DnsCheck(1.0, "bogon", f"{resolver} a private or loopback address{named}")
    return DnsCheck(1.0, "sinkhole", f"{resolver} a known sinkhole{named}")


def _compare_answers(
    hop: Hop, lookup: Lookup, resolvers: Resolvers, control: ControlView, probe_network: int | None
) -> DnsCheck:
    """Judge public addresses, none of which the control got."""
    if not any(map(is_address, lookup.addresses)):
        return _UNKNOWN
    resolver = f"The resolver answered for {hop.url.host} with"
    proven = any(not handshake.failure and not handshake.no_tls_verify for handshake in hop.handshakes)
    # Sites answer by region, and the probe's encrypted lookup comes from the probe's region.
    encrypted = resolvers.encrypted(hop.url.host)
    if lookup.addresses & encrypted.addresses or lookup.networks & encrypted.networks:
        return _AGREES
    if not control.addresses:
        if proven:
            return _AGREES
        if not control.name_denied:
            return DnsCheck(0.5)
        # A dying name resolves here and not there, so the control's word needs a second witness.
        witnessed = encrypted.failure is FailureKind.DENIED or probe_network in lookup.networks
        words = f"{resolver} an address, though for the control the name does not exist"
        # Some resolvers send every unknown name to a search page, which withholds nothing.
        return DnsCheck(1.0 if witnessed and not hop.status else 0.5, "forged", words)
    networks = control.networks
    if lookup.networks & networks or _neighbourhoods(lookup.addresses) & _neighbourhoods(control.addresses):
        return _AGREES
    if probe_network in lookup.networks and control.site_is_up:
        # A filtering proxy relays valid TLS as well as a CDN's cache does, so this stays the suspect.
        return DnsCheck(0.0 if proven else 1.0, "forged", f"{resolver} an address in the probe's own network")
    if proven or lookup.addresses & control.verified:
        return _AGREES
    # A site can have servers in several networks, and they tend to run the same software.
    server = hop.headers.get("server")
    alike = bool(server) and server == control.headers.get("server")
    if networks and lookup.networks and control.site_is_up and not alike:
        return DnsCheck(1.0, "forged", f"{resolver} an address in another network than the control's")
    if hop.stop and control.site_is_up and control.failed_at(lookup.addresses, hop.url.port, hop.stop.layer):
        return DnsCheck(1.0, "forged", f"{resolver} an address at which the control cannot find the site")
    return DnsCheck(0.5)


def _neighbourhoods(addresses: set[str] | list[str]) -> set[bytes]:
    return {near for address in addresses if (near := neighbourhood(address))}
