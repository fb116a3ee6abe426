"""Whether the system resolver told the truth, judged against the control."""

from math import nan
from typing import NamedTuple

from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import Failure
from blocksight_transformer.evidence.hosts import is_address, is_private, neighbourhood
from blocksight_transformer.evidence.lookup import Lookup, encrypted_answers
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import TestKeys


class DnsCheck(NamedTuple):
    mismatch: float
    how: str = ""
    """Set when the answer is the likely cause of whatever went wrong after it."""
    words: str = ""

    @property
    def false_on_its_face(self) -> bool:
        return self.how in ("bogon", "sinkhole")


_UNKNOWN = DnsCheck(nan)
_AGREES = DnsCheck(0.0)


def denial_score(hops: list[Hop]) -> float:
    """1 for a denied name; 0.5 for a lookup that merely failed, as lookups also do without a censor."""
    stop = hops[-1].stop
    if stop is not None and stop.layer == "dns" and stop.failure is not Failure.BOGON:
        return 1.0 if stop.failure is Failure.DENIED else 0.5
    return 0.0 if any(hop.lookup for hop in hops) else nan


def check_dns(
    hops: list[Hop],
    keys: TestKeys,
    control: ControlView | None,
    probe_network: int | None,
    fingerprints: Fingerprints | None,
) -> DnsCheck:
    first, last = hops[0], hops[-1]
    for hop in hops:
        if (
            hop.lookup
            and not hop.verified
            and (false := _false_answer(hop, hop.lookup, keys, control, fingerprints))
        ):
            return false
    if control is None:
        return _UNKNOWN
    if last.stop is not None and last.stop.layer == "dns" and last.stop.failure is not Failure.BOGON:
        # The control looks up the first host alone, but its page shows that it resolved the later ones.
        return DnsCheck(1.0) if control.status or (last is first and control.addresses) else _AGREES
    if first.lookup is None:
        return _UNKNOWN
    if first.verified or not first.lookup.addresses.isdisjoint(control.answers):
        return _AGREES
    return _compare_answers(first, first.lookup, control, probe_network)


def _false_answer(
    hop: Hop, lookup: Lookup, keys: TestKeys, control: ControlView | None, fingerprints: Fingerprints | None
) -> DnsCheck | None:
    """An answer that is wrong on its face, unless the site really publishes it."""
    reference = control.answers if control else []
    if not lookup.addresses.isdisjoint(reference):
        return None
    answers = lookup.addresses | lookup.aliases
    sinkhole = fingerprints.sinkhole(sorted(answers.difference(reference))) if fingerprints else None
    private = lookup.failure is Failure.BOGON or any(map(is_private, lookup.addresses))
    if not sinkhole and not private:
        return None
    if private and any(map(is_private, reference)):
        return None
    if not lookup.addresses.isdisjoint(encrypted_answers(hop.url.host, keys)):
        return None
    resolver = f"The resolver answered for {hop.url.host} with"
    named = f" (fingerprint {sinkhole.name})" if sinkhole else ""
    if private:
        return DnsCheck(1.0, "bogon", f"{resolver} a private or loopback address{named}")
    return DnsCheck(1.0, "sinkhole", f"{resolver} a known sinkhole{named}")


def _compare_answers(hop: Hop, lookup: Lookup, control: ControlView, probe_network: int | None) -> DnsCheck:
    """Judge public addresses, none of which the control got."""
    if not any(map(is_address, lookup.addresses)):
        return _UNKNOWN
    resolver = f"The resolver answered for {hop.url.host} with"
    proven = any(not handshake.failure and not handshake.no_tls_verify for handshake in hop.handshakes)
    if not control.addresses:
        if proven:
            return _AGREES
        if not control.name_denied:
            return DnsCheck(0.5)
        # Some resolvers send every unknown name to a search page, which withholds nothing.
        words = f"{resolver} an address, though for the control the name does not exist"
        return DnsCheck(0.5 if hop.status else 1.0, "forged", words)
    networks = control.networks
    if lookup.networks & networks or _neighbourhoods(lookup.addresses) & _neighbourhoods(control.addresses):
        return _AGREES
    if probe_network in lookup.networks and control.site_is_up:
        # A filtering proxy relays valid TLS as well as a CDN's cache does, so this stays the suspect.
        return DnsCheck(0.0 if proven else 1.0, "forged", f"{resolver} an address in the probe's own network")
    if proven or lookup.addresses & control.verified:
        return _AGREES
    if networks and lookup.networks and control.site_is_up:
        return DnsCheck(1.0, "forged", f"{resolver} an address in another network than the control's")
    return DnsCheck(0.5)


def _neighbourhoods(addresses: set[str] | list[str]) -> set[bytes]:
    return {near for address in addresses if (near := neighbourhood(address))}
