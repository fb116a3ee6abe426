"""The rules for a path that ended in a page, where the way to that page changes what it means.

Each predicate returns its finding, or None. The first in `_PREDICATES` that applies wins.
If none does, the page's own rule stands.
"""

from blocksight.core.hosts import is_loopback, same_site
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.nettests.web_connectivity.visit import (
    Visit,
    false_answer,
    lower_first,
    unwitnessed,
)
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.check import PageCheck, injected_redirect
from blocksight_transformer.pages.headers import is_anonymous, is_server_error
from blocksight_transformer.rules import Decider, pages, web

# Parking services and CDNs answer from many networks, and no censor serves their pages.
_FROM_ANYWHERE = (pages.PARKED, pages.CHALLENGE, pages.NO_BODY)


def weigh_page(visit: Visit, page: PageCheck) -> Finding:
    reason = f"The probe {page.words}"
    # A portal answers every name with its own address, and withholds every site alike.
    plain = (page.sites_own and visit.last.status < 500) or page.rule is pages.PORTAL
    if not plain:
        reason += "" if page.sites_own else visit.control_words
        for predicate in _PREDICATES:
            if finding := predicate(visit, page, reason):
                return finding
    return Finding(
        page.rule,
        reason,
        settled=page.close_call,
        sender_unknown=page.sender_unknown,
        may_be_notice=page.may_be_notice,
    )


def _block_page_at_a_false_address(visit: Visit, page: PageCheck, reason: str) -> Finding | None:
    # After an injected redirect, the notice's own name may well have a private address.
    if page.rule.verdict != "blocked" or (visit.dns.depth and injected_redirect(visit.hops, visit.control)):
        return None
    dns = visit.dns if _looks_injected(visit.hops) else visit.suspected_dns
    settled = page.close_call or page.rule.decider is Decider.RULE
    return false_answer(dns, reason, settled) if dns.how else None


def _local_page(visit: Visit, page: PageCheck, reason: str) -> Finding | None:
    """A page at a private address may be a router's or a portal's, or the site's through a VPN."""
    dns = visit.dns
    if dns.how != "bogon" or page.sites_own or page.rule not in (pages.CONTENT, pages.UNPROVEN):
        return None
    if any(map(is_loopback, visit.hops[dns.depth].tried)):
        return None
    reason = f"{dns.words}; {lower_first(reason)}, so this may be a captive portal or a proxy"
    return Finding(web.DNS_LOCAL_PAGE, reason)


def _strangers_page_at_a_false_address(visit: Visit, page: PageCheck, reason: str) -> Finding | None:
    dns = visit.dns
    if page.sites_own or page.rule.verdict == "blocked" or dns.mismatch != 1 or not dns.how:
        return None
    if dns.false_on_its_face or page.rule not in _FROM_ANYWHERE:
        # The features show a harmless page, so they hide half of the evidence.
        return false_answer(dns, reason, settled=dns.false_on_its_face)
    return None


def _dying_name(visit: Visit, page: PageCheck, reason: str) -> Finding | None:
    return unwitnessed(reason) if page.rule.verdict != "blocked" and visit.only_the_probe_resolves else None


def _server_error_for_all(visit: Visit, page: PageCheck, reason: str) -> Finding | None:
    last, control = visit.last, visit.control
    if page.rule.verdict == "blocked" or control is None or control.site_is_up:
        return None
    if is_server_error(last.status, last.headers):
        return Finding(web.SITE_SERVER_ERROR, f"The probe got status {last.status}{visit.control_words}")
    return None


_PREDICATES = (
    _block_page_at_a_false_address,
    _local_page,
    _strangers_page_at_a_false_address,
    _dying_name,
    _server_error_for_all,
)


def _looks_injected(hops: list[Hop]) -> bool:
    """Whether a box on the way, not the server at the first address, is the likely sender."""
    first = hops[0]
    return is_anonymous(first.headers) or (len(hops) > 1 and same_site(first.url.host, hops[1].url.host))
