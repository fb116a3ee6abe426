"""Whether the system resolver told the truth. Proof about an address outranks a guess from its network."""

from math import nan
from typing import NamedTuple

from blocksight.core.hosts import host_name, is_address, is_private, neighbourhood
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Lookup, Resolvers
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.evidence.witnesses import Witnesses
from blocksight_transformer.fingerprints import Fingerprints


class DnsCheck(NamedTuple):
    mismatch: float
    """dns_resolver_mismatch: 1 for a false or missing answer, 0.5 for one that nothing vouches for."""
    how: str = ""
    """Set when the answer is the likely cause of whatever went wrong after it."""
    words: str = ""
    depth: int = 0
    """The redirects before the hop that got this answer."""
    proved: bool = False
    """Whether TLS shows that the site is elsewhere than the answer says."""
    address: str | None = None
    """Of several addresses, the one that gave the answer away."""
    fingerprint: str | None = None

    @property
    def false_on_its_face(self) -> bool:
        return self.how in ("bogon", "sinkhole")


_UNKNOWN, _AGREES, _UNVOUCHED = DnsCheck(nan), DnsCheck(0.0), DnsCheck(0.5)


def denial_score(hops: list[Hop]) -> float:
    """1 for a denied name; 0.5 for a lookup that merely failed, as lookups also do without a censor."""
    stop = hops[-1].stop
    if stop is not None and stop.got_no_address:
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
    doubted = _doubted_lookups(hops, control)
    for depth, (hop, lookup) in doubted.items():
        witnesses = Witnesses(hop, first, resolvers, control)
        # A control that failed may have met the same answer at a later host, which it does not report.
        comparable = control is None or control.status or witnesses.control or witnesses.published
        if (comparable or witnesses.verified) and (
            false := _false_on_its_face(hop, lookup, witnesses, control, fingerprints)
        ):
            return false._replace(depth=depth)
    if last.stop is not None and last.stop.got_no_address:
        witnesses = Witnesses(last, first, resolvers, control)
        if witnesses.passed(last.stop):
            return DnsCheck(1.0)
        return _UNKNOWN if control is None else _AGREES
    check = _UNKNOWN if control is None or first.lookup is None else _AGREES
    for depth, (hop, lookup) in doubted.items():
        # The control looks up the first host alone, so a later answer needs the probe's own proof.
        if (hop is first and control is not None) or hop.verified_elsewhere:
            witnesses = Witnesses(hop, first, resolvers, control)
            found = _compare(hop, lookup, witnesses, resolvers, probe_network)
            if found.mismatch == 1:
                return found._replace(depth=depth)
            check = found if hop is first and control is not None else check
    return check


def _doubted_lookups(hops: list[Hop], control: ControlView | None) -> dict[int, tuple[Hop, Lookup]]:
    """By depth: each lookup that neither a verified answer nor the control's own lookup bears out."""
    if len(hops) == 1 and hops[0].verified:
        return {}
    proven = {hop.url.host for hop in hops if hop.verified}
    doubted, seen = {}, set()
    for depth, hop in enumerate(hops):
        if hop.url.host in proven or (lookup := hop.usable_lookup) is None:
            continue
        # Hops can share a lookup, which may be long. The one that failed knows more about it.
        if (lookup not in seen or hop.stop) and not (control and lookup.addresses & control.answers):
            doubted[depth] = hop, lookup
        seen.add(lookup)
    return doubted


def _false_on_its_face(
    hop: Hop,
    lookup: Lookup,
    witnesses: Witnesses,
    control: ControlView | None,
    fingerprints: Fingerprints | None,
) -> DnsCheck | None:
    """A private address or a known sinkhole, unless the site really publishes it."""
    answers = sorted((lookup.addresses | lookup.aliases) - (control.answers if control else set()))
    sinkhole = fingerprints.sinkhole(answers) if fingerprints else None
    private = [address for address in answers if is_private(address)]
    is_bogon = bool(private) or lookup.failure is FailureKind.BOGON
    if not sinkhole and not is_bogon:
        return None
    if is_bogon and control and control.has_private_address:
        return None
    if not lookup.addresses.isdisjoint(witnesses.published | witnesses.verified):
        return None
    how, what = ("bogon", "a private or loopback address") if is_bogon else ("sinkhole", "a known sinkhole")
    listed = [each for each in answers if fingerprints and sinkhole and fingerprints.sinkhole([each])]
    return DnsCheck(
        1.0,
        how,
        _answered(hop, f"{what} (fingerprint {sinkhole.name})" if sinkhole else what),
        proved=bool(witnesses.verified),
        address=next(filter(is_address, listed + private), None),
        fingerprint=sinkhole.name if sinkhole else None,
    )


def _compare(
    hop: Hop, lookup: Lookup, witnesses: Witnesses, resolvers: Resolvers, probe_network: int | None
) -> DnsCheck:
    """Judge public addresses, none of which the control got."""
    if not any(map(is_address, lookup.addresses)):
        return _UNKNOWN
    if hop.shook_hands or not lookup.addresses.isdisjoint(witnesses.published):
        return _AGREES
    if not lookup.addresses.isdisjoint(witnesses.verified):
        # A filtering proxy relays valid TLS as well as a provider's cache does. But only an injector makes a
        # public resolver name it in cleartext, and not under encryption.
        encrypted = witnesses.encrypted
        at_home = probe_network in lookup.networks - encrypted.networks
        injected = at_home and encrypted.addresses and resolvers.given_in_cleartext(lookup.addresses)
        what = "an address in the probe's own network, which encrypted DNS does not give"
        return DnsCheck(1.0, "forged", _answered(hop, what)) if injected else _AGREES
    return _by_address(hop, lookup, witnesses) or _by_network(
        hop, lookup, witnesses, resolvers, probe_network
    )


def _by_address(hop: Hop, lookup: Lookup, witnesses: Witnesses) -> DnsCheck | None:
    """Someone tried these very addresses, and the site was not there."""
    stop, control = hop.stop, witnesses.control
    # An interceptor on the probe's way would have met its other handshake too.
    by_probe = stop and stop.failure is FailureKind.BAD_CERTIFICATE and hop.verified_elsewhere
    # A server may hold the site in cleartext alone, so a page from there needs the control's to refute it.
    refutable = witnesses.site_is_up or not hop.status
    by_control = refutable and control and witnesses.verified and control.met_a_stranger_at(lookup.addresses)
    if by_probe or by_control:
        what = "an address that has another site's certificate, though TLS proved the site elsewhere"
        return DnsCheck(1.0, "forged", _answered(hop, what), proved=True)
    if stop and witnesses.found_the_site and witnesses.failed_where_tried(stop):
        return DnsCheck(1.0, "forged", _answered(hop, "an address at which the control cannot find the site"))
    return None


def _by_network(
    hop: Hop, lookup: Lookup, witnesses: Witnesses, resolvers: Resolvers, probe_network: int | None
) -> DnsCheck:
    """Nothing is known of the addresses themselves, so guess from the company that they keep."""
    control, at_home = witnesses.control, probe_network in lookup.networks
    networks = resolvers.networks_of(hop.verified_elsewhere) | (control.networks if control else set())
    known = [*hop.verified_elsewhere, *(control.addresses if control else ())]
    if lookup.networks & (networks | witnesses.encrypted.networks):
        return _AGREES
    if not _neighbourhoods(lookup.addresses).isdisjoint(_neighbourhoods(known)):
        return _AGREES
    if control and control.name_denied and not known:
        # A dying name resolves here and not there, so the control's word needs a second witness. And some
        # resolvers send every unknown name to a search page, which withholds nothing.
        sure = (witnesses.deny_the_name or at_home) and not hop.status
        what = "an address, though for the control the name does not exist"
        return DnsCheck(1.0 if sure else 0.5, "forged", _answered(hop, what))
    if not witnesses.site_is_up and not hop.verified_elsewhere:
        return _UNVOUCHED
    if at_home:
        return DnsCheck(1.0, "forged", _answered(hop, "an address in the probe's own network"))
    # A site can have servers in several networks, and they tend to run the same software.
    server = hop.headers.get("server")
    if networks and lookup.networks and not (server and control and server == control.headers.get("server")):
        return DnsCheck(1.0, "forged", _answered(hop, "an address in another network than the site's"))
    return _UNVOUCHED


def _answered(hop: Hop, what: str) -> str:
    return f"The resolver answered for {host_name(hop.url.host)} with {what}"


def _neighbourhoods(addresses: set[str] | list[str]) -> set[bytes]:
    return {near for address in addresses if (near := neighbourhood(address))}
