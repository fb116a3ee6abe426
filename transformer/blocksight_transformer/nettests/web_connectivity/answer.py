"""The last thing that the probe was told over HTTP, and how like the control's page it is."""

from math import nan

from blocksight.core.hosts import host_name, is_address
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.failures import PROBES_OWN, FailureKind
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.pages.check import (
    PageCheck,
    check_page,
    fingerprinted_redirect,
    injected_redirect,
)
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.pages.page import worst_detour
from blocksight_transformer.rules import pages, web

_SAYS_NOTHING = (pages.ERROR, pages.NO_BODY, pages.UNPROVEN)


def check_answer(
    hops: list[Hop],
    control: ControlView | None,
    dns: DnsCheck,
    country: str | None,
    fingerprints: Fingerprints | None,
    page_model: PageModel | None,
) -> PageCheck | None:
    """The page that ended the path. For a path that failed, None unless a censor had answered before."""
    last = hops[-1]
    if last.status and last.stop is None:
        page = check_page(hops, control, dns.mismatch > 0, country, fingerprints, page_model)
        dead_end = last.status >= 400 and page.rule in _SAYS_NOTHING and not page.sites_own
        return _injected(last) if dead_end and _led_away(hops, control) else page
    if known := fingerprinted_redirect(hops, fingerprints):
        words = f"was redirected in cleartext to a known block page (fingerprint {known.name})"
        return PageCheck(0.0, web.REDIRECT_FINGERPRINT, words)
    if last.status and not last.redirects and not last.verified:
        # A box that injects a page often resets the connection right after it.
        page = check_page(hops, control, dns.mismatch > 0, country, fingerprints, page_model)
        return page if page.rule.verdict == "blocked" or page.rule == pages.PORTAL else None
    if last.stop and last.stop.failure not in PROBES_OWN and _led_away(hops, control):
        return _injected(last)
    return None


def similarity(page: PageCheck | None, last: Hop, control: ControlView | None) -> float:
    """body_similarity_score. Having no page is as unlike the control's as can be, if the probe tried."""
    if page is not None:
        return page.score
    tried = last.stop is not None and last.stop.failure not in (*PROBES_OWN, FailureKind.BAD_REDIRECT)
    return 0.0 if tried and control is not None and control.site_is_up else nan


def _injected(last: Hop) -> PageCheck:
    words = (
        "got a cleartext redirect that does not look like the site's, and it led to "
        f"{host_name(last.url.host)}, which failed"
    )
    return PageCheck(0.0, web.REDIRECT_INJECTED, words)


def _led_away(hops: list[Hop], control: ControlView | None) -> bool:
    """Notices' hosts die while the boxes that redirect to them live on."""
    detour = worst_detour(hops)
    if detour is None or control is None or not 0 < control.status < 400:
        return False
    if injected_redirect(hops, control):
        return True
    # Some boxes sign their redirect, but tell the notice which site was asked for, or know it by address.
    target, site = detour.target, detour.source.url.host.removeprefix("www.")
    stranger = detour.source.headers.get("server") != control.headers.get("server")
    return stranger and (is_address(target.host) or site in target.text.partition("?")[2])
