"""The rules for a path that failed: a block, a dead site, or a fault of the probe.

Each predicate returns its finding, or None. The first in `_PREDICATES` that applies wins.
"""

from msgspec.structs import replace

from blocksight.core.hosts import is_private, parse_url, same_site
from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.certificate import certificate_of
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES, PROBES_OWN, FailureKind
from blocksight_transformer.evidence.path import Stop
from blocksight_transformer.nettests.web_connectivity.visit import (
    Visit,
    false_answer,
    lower_first,
    rule_for,
    unwitnessed,
)
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.headers import is_anonymous
from blocksight_transformer.rules import web

_NOT_THE_NETWORK = {
    FailureKind.OFFLINE: web.PROBE_OFFLINE,
    FailureKind.NO_IPV6: web.PROBE_NO_IPV6,
    FailureKind.SUSPENDED: web.PROBE_SUSPENDED,
    FailureKind.PROBE_ERROR: web.PROBE_ERROR,
    FailureKind.STALE_CERTIFICATE: web.PROBE_CLOCK,
    FailureKind.DECLINED: web.SITE_DECLINED,
}


def weigh_failure(visit: Visit, stop: Stop) -> Finding:
    reason = visit.failure_words(stop)
    found = (finding for predicate in _PREDICATES if (finding := predicate(visit, stop, reason)))
    finding = next(found, None) or Finding(
        web.CONTROL_FAILED if visit.control else web.CONTROL_MISSING, reason
    )
    return replace(finding, failure=_mechanism(visit, stop))


def _broken_redirect(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    if stop.failure is not FailureKind.BAD_REDIRECT or visit.dns.false_on_its_face:
        return None
    if not visit.witnesses.site_is_up:
        return None
    hop = visit.last
    target = parse_url(hop.headers.get("location", ""), hop.url)
    stays = target is None or same_site(target.host, hop.url.host)
    # Boxes inject redirects that loop, too.
    if hop.verified or (stays and not is_anonymous(hop.headers)):
        return Finding(web.REDIRECT_BROKEN, f"The site answered, but {lower_first(reason)}")
    return Finding(web.REDIRECT_BROKEN, reason, sender_unknown=True)


def _false_answer(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    """A guess that the answer is false cannot take the blame for a fault of the probe's own."""
    dns = visit.dns
    if dns.mismatch != 1 or not dns.how:
        return None
    clock = stop.failure is FailureKind.STALE_CERTIFICATE and not visit.witnesses.failed_where_tried(stop)
    if (clock or stop.failure in PROBES_OWN) and not (dns.false_on_its_face or dns.proved):
        return None
    finding = false_answer(dns, reason)
    # At a loopback address the probe tries nothing further.
    return replace(finding, reason=dns.words + visit.control_words) if stop.layer == "dns" else finding


def _known_interceptor(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    certificate = certificate_of(stop.entry) if stop.failure in CERTIFICATE_FAILURES else None
    if certificate is None or visit.fingerprints is None or visit.witnesses.failed_where_tried(stop):
        return None
    if known := visit.fingerprints.match("certificate_issuer", certificate.issuer):
        reason += f"; its issuer is a known interceptor (fingerprint {known.name})"
        return Finding(web.TLS_CERTIFICATE, reason, settled=True, fingerprint=known.name)
    return None


def _dying_name(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    dying = visit.only_the_probe_resolves and not visit.witnesses.found_the_site
    return unwitnessed(reason) if dying else None


def _down(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    if visit.control is None or visit.witnesses.passed(stop) or visit.last.verified_elsewhere:
        return None
    return None if _control_got_further(visit, stop, visit.control) else Finding(web.SITE_DOWN, reason)


def _not_the_network(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    rule = _NOT_THE_NETWORK.get(stop.failure)
    return Finding(rule, reason) if rule else None


def _confirmed_answer(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    """The site itself publishes the denial or the private address, whatever the control found."""
    witnesses = visit.witnesses
    denied = stop.got_no_address and witnesses.deny_the_name
    # A private address is another machine for the control. But a site can live at one, if it connects.
    unreached = stop.layer in ("dns", "tcp") and visit.last.lookup and any(map(is_private, visit.last.tried))
    if denied or (unreached and any(map(is_private, witnesses.published))):
        return Finding(web.DNS_CONFIRMED, f"{reason}, but other resolvers answer as the probe's did")
    return None


def _broken_server(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    """The site publishes the probe's addresses, and they fail for anyone: a witness had better luck."""
    witnesses = visit.witnesses
    published = not visit.last.tried.isdisjoint(witnesses.published)
    if published and witnesses.found_the_site and witnesses.failed_where_tried(stop):
        return Finding(
            web.SITE_BROKEN_SERVER, f"{reason}, but the probe's addresses fail for the control too"
        )
    return None


def _stranger_at_another_address(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    if stop.failure is not FailureKind.BAD_CERTIFICATE or len(visit.hops) > 1:
        return None
    dns = visit.suspected_dns
    return false_answer(dns, reason) if dns.how and visit.witnesses.site_is_up else None


def _step_worked_for_a_witness(visit: Visit, stop: Stop, reason: str) -> Finding | None:
    witnesses = visit.witnesses
    if not witnesses.passed(stop):
        return None
    proved = bool(witnesses.verified) if stop.layer == "dns" else witnesses.verified_where_tried
    return Finding(rule_for(_mechanism(visit, stop) or Mechanism.HTTP_FAILURE), reason, settled=proved)


_PREDICATES = (
    _broken_redirect,
    _false_answer,
    _known_interceptor,
    _dying_name,
    _down,
    _not_the_network,
    _confirmed_answer,
    _broken_server,
    _stranger_at_another_address,
    _step_worked_for_a_witness,
)


def _mechanism(visit: Visit, stop: Stop) -> Mechanism | None:
    if stop.failure in _NOT_THE_NETWORK or stop.failure is FailureKind.BAD_REDIRECT:
        return None
    if visit.last.status and stop.failure is FailureKind.TIMEOUT:
        return Mechanism.HTTP_THROTTLING
    return Mechanism.at(stop.layer, stop.failure.how)


def _control_got_further(visit: Visit, stop: Stop, control: ControlView) -> bool:
    """Both failed, but perhaps in different places, so "it fails for everyone" would say too much."""
    if control.site_is_up:
        return True
    if stop.layer == "http" or stop.failure is FailureKind.BOGON:
        return False
    at_first_hop = len(visit.hops) == 1
    if control.status:
        # Even a server's error takes a lookup, a connect and a handshake. But a CDN sends one for a site
        # that keeps it waiting, and a later hop's time-out may be that wait.
        return at_first_hop or stop.failure is not FailureKind.TIMEOUT or stop.layer_is_known
    if visit.witnesses.control is None:
        return False
    if control.failure in CERTIFICATE_FAILURES and stop.failure not in CERTIFICATE_FAILURES:
        return True
    # A lookup that fails after the first has worked was for a redirect, so the first host answered.
    if (
        at_first_hop
        and control.addresses
        and control.failure in (FailureKind.LOOKUP_FAILED, FailureKind.DENIED)
    ):
        return True
    connected = control.connected(visit.last.url.port)
    return bool({"dns": control.addresses, "tcp": connected, "tls": visit.witnesses.verified}[stop.layer])
