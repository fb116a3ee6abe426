"""The finding for a path that failed: a block, a dead site, or a fault of the probe."""

from blocksight.core.hosts import host_name, parse_url, same_site
from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES, FailureKind
from blocksight_transformer.evidence.path import Hop, Stop
from blocksight_transformer.nettests.web_connectivity.reasons import (
    after_dns,
    blame_dns,
    control_words,
    lower_first,
    only_the_probe_resolves,
    suspect_other_address,
    unknown,
    unwitnessed,
)
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.headers import is_anonymous
from blocksight_transformer.rules import web

_OPERATIONS = {"dns": "lookup of", "tcp": "connection to", "tls": "TLS handshake with", "http": "request to"}
_OWN_FAULTS = {
    FailureKind.OFFLINE: web.PROBE_OFFLINE,
    FailureKind.NO_IPV6: web.PROBE_NO_IPV6,
    FailureKind.SUSPENDED: web.PROBE_SUSPENDED,
    FailureKind.PROBE_ERROR: web.PROBE_ERROR,
}
_HARMLESS_FAILURES = {FailureKind.STALE_CERTIFICATE: web.PROBE_CLOCK, FailureKind.DECLINED: web.SITE_DECLINED}


def weigh_failure(hops: list[Hop], stop: Stop, control: ControlView | None, dns: DnsCheck) -> Finding:
    last = hops[-1]
    reason = _failure_words(hops, stop) + control_words(control)
    site_is_up = control is not None and control.site_is_up
    if stop.failure is FailureKind.BAD_REDIRECT and site_is_up and not dns.false_on_its_face:
        return _weigh_bad_redirect(last, reason)
    # Only an answer that is known to be false takes the blame for the failure after it.
    if dns.mismatch == 1 and dns.how and (dns.false_on_its_face or stop.failure not in _OWN_FAULTS):
        reason = dns.words + control_words(control) if stop.layer == "dns" else after_dns(dns, reason)
        return blame_dns(dns, reason, control is None and not dns.false_on_its_face)
    if control is None or not site_is_up:
        return _weigh_without_a_page(hops, stop, control, dns, reason)
    if stop.failure in _OWN_FAULTS:
        return unknown(reason, _OWN_FAULTS[stop.failure])
    if stop.failure in _HARMLESS_FAILURES:
        return unknown(reason, _HARMLESS_FAILURES[stop.failure])
    # The site itself publishes the denial or the private address, whatever the control found.
    if dns.mismatch == 0 and (stop.layer == "dns" or control.has_private_address):
        return unknown(f"{reason}, but other resolvers answer as the probe's did", web.DNS_CONFIRMED)
    if len(hops) == 1 and _at_a_broken_server(last, stop, control):
        return unknown(f"{reason} but failed at the probe's addresses too", web.SITE_BROKEN_SERVER)
    if stop.failure is FailureKind.BAD_CERTIFICATE and len(hops) == 1 and dns.mismatch == 0.5:
        dns = suspect_other_address(dns, control)
        if dns.how:
            return blame_dns(dns, after_dns(dns, reason))
    return _name_failure(last, stop, reason)


def _weigh_bad_redirect(hop: Hop, reason: str) -> Finding:
    target = parse_url(hop.headers.get("location", ""), hop.url)
    stays = target is None or same_site(target.host, hop.url.host)
    # Boxes inject redirects that loop, too.
    if hop.verified or (stays and not is_anonymous(hop.headers)):
        reason = f"The site answered, but {lower_first(reason)}"
        return Finding(web.REDIRECT_BROKEN, reason)
    return Finding(web.REDIRECT_BROKEN, reason, sender_unknown=True)


def _weigh_without_a_page(
    hops: list[Hop], stop: Stop, control: ControlView | None, dns: DnsCheck, reason: str
) -> Finding:
    """Neither the probe nor the control loaded the site."""
    if control is None:
        return unknown(reason, _OWN_FAULTS.get(stop.failure, web.CONTROL_MISSING))
    if only_the_probe_resolves(dns, control):
        return unwitnessed(reason)
    if _control_got_further(hops, stop, control):
        return unknown(reason, web.CONTROL_FAILED)
    return Finding(web.SITE_DOWN, reason)


_BY_MECHANISM = {
    rule.mechanism: rule
    for rule in (
        web.DNS_NXDOMAIN,
        web.DNS_BOGON,
        web.TLS_CERTIFICATE,
        web.DNS_TIMEOUT,
        web.TCP_TIMEOUT,
        web.TLS_TIMEOUT,
        web.HTTP_TIMEOUT,
    )
}
_BY_LAYER = {"dns": web.DNS_FAILURE, "tcp": web.TCP_FAILURE, "tls": web.TLS_FAILURE, "http": web.HTTP_FAILURE}


def _name_failure(hop: Hop, stop: Stop, reason: str) -> Finding:
    if hop.status and stop.failure is FailureKind.TIMEOUT:
        return Finding(web.HTTP_THROTTLING, reason)
    mechanism = Mechanism.at(stop.layer, stop.failure.how)
    return Finding(_BY_MECHANISM.get(mechanism) or _BY_LAYER[stop.layer], reason, mechanism)


def _at_a_broken_server(hop: Hop, stop: Stop, control: ControlView) -> bool:
    """The site publishes the probe's addresses, and they fail for anyone: the control had better luck."""
    addresses = hop.lookup.addresses if hop.lookup else set()
    return not addresses.isdisjoint(control.answers) and control.failed_at(
        addresses, hop.url.port, stop.layer
    )


def _control_got_further(hops: list[Hop], stop: Stop, control: ControlView) -> bool:
    """Both failed, but in different places, so "it fails for everyone" would say too much."""
    if stop.failure is FailureKind.BOGON:
        return False
    if control.status:
        # Even a server's error takes a lookup, a connect and a handshake. Old probes blur later hops' layers.
        return stop.layer != "http" and (len(hops) == 1 or stop.failure is not FailureKind.TIMEOUT)
    if len(hops) > 1 or hops[0].status:
        return False
    if control.failure in CERTIFICATE_FAILURES and stop.failure not in CERTIFICATE_FAILURES:
        return True
    # A lookup that fails after the first has worked was for a redirect, so the first host answered.
    if control.failure in (FailureKind.LOOKUP_FAILED, FailureKind.DENIED) and control.addresses:
        return True
    passed = {"dns": control.addresses, "tcp": control.connected(hops[0].url.port), "tls": control.verified}
    return bool(passed.get(stop.layer))


def _failure_words(hops: list[Hop], stop: Stop) -> str:
    last = hops[-1]
    words = f"probe's {_OPERATIONS[stop.layer]} {host_name(last.url.host)} {stop.failure.words}"
    if last.status and stop.failure is not FailureKind.BAD_REDIRECT:
        words += " after the response began"
    return f"After a redirect, the {words}" if len(hops) > 1 else f"The {words}"
