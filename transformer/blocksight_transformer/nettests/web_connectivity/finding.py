"""Sets where the probe's path ended beside the control, and names the rule that applies."""

from blocksight.core.hosts import host_name, is_loopback, same_site
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.nettests.web_connectivity.failure import weigh_failure
from blocksight_transformer.nettests.web_connectivity.reasons import (
    after_dns,
    blame_dns,
    control_words,
    only_the_probe_resolves,
    suspect_other_address,
    unknown,
    unwitnessed,
)
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.check import PageCheck, injected_redirect
from blocksight_transformer.pages.headers import is_anonymous, is_server_error
from blocksight_transformer.rules import pages, web

# Parking services and CDNs answer from many networks, and no censor serves their pages.
_FROM_ANYWHERE = (pages.PARKED, pages.CHALLENGE)


def weigh(hops: list[Hop], control: ControlView | None, dns: DnsCheck, page: PageCheck | None) -> Finding:
    last = hops[-1]
    if page is not None:
        weigh_it = _weigh_block_page if page.rule.verdict == "blocked" else _weigh_page
        return weigh_it(hops, control, dns, page)
    if last.stop is not None:
        return weigh_failure(hops, last.stop, control, dns)
    if dns.false_on_its_face:
        return blame_dns(dns, dns.words + control_words(control))
    reason = f"The record ends before the probe's request to {host_name(last.url.host)} succeeds or fails"
    return unknown(reason, web.PROBE_INCOMPLETE)


def _weigh_block_page(
    hops: list[Hop], control: ControlView | None, dns: DnsCheck, page: PageCheck
) -> Finding:
    """The first layer that was touched names the mechanism."""
    reason = f"The probe {page.words}{control_words(control)}"
    # With no page at the end of a redirect, the features show a mere failure.
    settled = page.rule.id.startswith("redirect.") or page.close_call
    if dns.depth and injected_redirect(hops, control):
        dns = DnsCheck(dns.mismatch)  # The notice's own name may well have a private address.
    elif not _looks_injected(hops):
        dns = suspect_other_address(dns, control)
    if dns.how:
        return blame_dns(dns, after_dns(dns, reason), settled)
    return Finding(
        page.rule, reason, settled=settled, fingerprint=page.fingerprint, page_template=page.template
    )


def _weigh_page(hops: list[Hop], control: ControlView | None, dns: DnsCheck, page: PageCheck) -> Finding:
    last, reason = hops[-1], f"The probe {page.words}"
    if page.rule == pages.PORTAL:
        # A portal answers every name with its own address, and withholds every site alike.
        return unknown(reason, page.rule)
    if not page.sites_own:
        reason += control_words(control)
        if dns.false_on_its_face:
            return _weigh_page_at_false_address(hops[dns.depth], dns, page, after_dns(dns, reason))
        if dns.mismatch == 1 and dns.how and page.rule not in (*_FROM_ANYWHERE, pages.NO_BODY):
            return blame_dns(dns, after_dns(dns, reason))
    if only_the_probe_resolves(dns, control) and (last.status >= 500 or not page.sites_own):
        return unwitnessed(reason)
    if (
        last.status >= 500
        and control
        and not control.site_is_up
        and is_server_error(last.status, last.headers)
    ):
        reason = f"The probe got status {last.status}{control_words(control)}"
        return Finding(web.SITE_SERVER_ERROR, reason)
    return Finding(page.rule, reason, sender_unknown=page.sender_unknown, page_template=page.template)


def _weigh_page_at_false_address(hop: Hop, dns: DnsCheck, page: PageCheck, reason: str) -> Finding:
    """A page at a private address may be a router's or a portal's, or the site's through a VPN."""
    loopback = hop.lookup is not None and any(map(is_loopback, hop.lookup.addresses))
    if dns.how == "bogon" and page.rule in (pages.CONTENT, pages.UNPROVEN) and not loopback:
        return unknown(f"{reason}, so this may be a captive portal or a proxy", web.DNS_LOCAL_PAGE)
    return blame_dns(dns, reason, settled=True)


def _looks_injected(hops: list[Hop]) -> bool:
    """Whether a box on the way, not the server at the first address, is the likely sender."""
    first = hops[0]
    return is_anonymous(first.headers) or (len(hops) > 1 and same_site(first.url.host, hops[1].url.host))
