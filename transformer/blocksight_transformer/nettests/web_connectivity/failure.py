"""The finding for a path that failed: a block, a dead site, or a fault of the probe."""

from blocksight.core.hosts import host_name, parse_url, same_site
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES, FailureKind
from blocksight_transformer.evidence.path import Hop, Stop
from blocksight_transformer.nettests.web_connectivity.reasons import (
    BASE_RATE,
    LIKELY,
    UNLIKELY,
    after_dns,
    blame_dns,
    control_words,
    lower_first,
    only_the_probe_resolves,
    suspect_other_address,
    unknown,
    unwitnessed,
)
from blocksight_transformer.observation import Finding, Signal
from blocksight_transformer.pages.headers import is_anonymous

_OPERATIONS = {"dns": "lookup of", "tcp": "connection to", "tls": "TLS handshake with", "http": "request to"}
_OWN_FAULTS = {
    FailureKind.OFFLINE: "probe.offline",
    FailureKind.NO_IPV6: "probe.no_ipv6",
    FailureKind.SUSPENDED: "probe.suspended",
    FailureKind.PROBE_ERROR: "probe.error",
}
_HARMLESS_FAILURES = {FailureKind.STALE_CERTIFICATE: "probe.clock", FailureKind.DECLINED: "site.declined"}


def weigh_failure(hops: list[Hop], stop: Stop, control: ControlView | None, dns: DnsCheck) -> Finding:
    last = hops[-1]
    reason = _failure_words(hops, stop) + control_words(control)
    site_is_up = control is not None and control.site_is_up
    if stop.failure is FailureKind.BAD_REDIRECT and site_is_up and not dns.false_on_its_face:
        return _weigh_bad_redirect(last, reason)
    # Only an answer that is known to be false takes the blame for the failure after it.
    if dns.mismatch == 1 and dns.how and (dns.false_on_its_face or stop.failure not in _OWN_FAULTS):
        reason = dns.words + control_words(control) if stop.layer == "dns" else after_dns(dns, reason)
        return blame_dns(dns, reason, LIKELY if control is None and not dns.false_on_its_face else None)
    if control is None or not site_is_up:
        return _weigh_without_a_page(hops, stop, control, dns, reason)
    if stop.failure in _OWN_FAULTS:
        return unknown(reason, _OWN_FAULTS[stop.failure])
    if stop.failure in _HARMLESS_FAILURES:
        return unknown(reason, _HARMLESS_FAILURES[stop.failure], BASE_RATE)
    # The site itself publishes the denial or the private address, whatever the control found.
    if dns.mismatch == 0 and (stop.layer == "dns" or control.has_private_address):
        return unknown(f"{reason}, but other resolvers answer as the probe's did", "dns.confirmed", BASE_RATE)
    if len(hops) == 1 and _at_a_broken_server(last, stop, control):
        return unknown(f"{reason} but failed at the probe's addresses too", "site.broken_server", BASE_RATE)
    if stop.failure is FailureKind.BAD_CERTIFICATE and len(hops) == 1 and dns.mismatch == 0.5:
        dns = suspect_other_address(dns, control)
        if dns.how:
            return blame_dns(dns, after_dns(dns, reason))
    return Finding(Signal.DIVERGED, reason, *_name_failure(last, stop))


def _weigh_bad_redirect(hop: Hop, reason: str) -> Finding:
    target = parse_url(hop.headers.get("location", ""), hop.url)
    stays = target is None or same_site(target.host, hop.url.host)
    # Boxes inject redirects that loop, too.
    if hop.verified or (stays and not is_anonymous(hop.headers)):
        reason = f"The site answered, but {lower_first(reason)}"
        return Finding(Signal.LOADED, reason, "", "redirect.broken", UNLIKELY)
    return unknown(reason, "redirect.broken", BASE_RATE)


def _weigh_without_a_page(
    hops: list[Hop], stop: Stop, control: ControlView | None, dns: DnsCheck, reason: str
) -> Finding:
    """Neither the probe nor the control loaded the site."""
    if control is None:
        return unknown(reason, _OWN_FAULTS.get(stop.failure, "control.missing"))
    if only_the_probe_resolves(dns, control):
        return unwitnessed(reason)
    if _control_got_further(hops, stop, control):
        return unknown(reason, "control.failed")
    return Finding(Signal.FAILS_FOR_ALL, reason, rule="site.down")


def _name_failure(hop: Hop, stop: Stop) -> tuple[str, str]:
    """The mechanism and the rule."""
    mechanism = f"{stop.layer}.{stop.failure.how}"
    if hop.status and stop.failure is FailureKind.TIMEOUT:
        return "http.throttling", "http.throttling"
    own_rule = stop.failure is FailureKind.TIMEOUT or mechanism in ("dns.nxdomain", "tls.certificate")
    return mechanism, mechanism if own_rule else f"{stop.layer}.failure"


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
