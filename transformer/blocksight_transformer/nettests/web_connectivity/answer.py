"""The last thing that the probe was told over HTTP, and how like the control's page it is."""

from math import nan

from blocksight.core.hosts import host_name, is_address
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import PROBES_OWN, FailureKind
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.nettests.web_connectivity.visit import Visit
from blocksight_transformer.pages.check import (
    PageCheck,
    check_page,
    fingerprinted_redirect,
    injected_redirect,
)
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.pages.page import Detour, worst_detour
from blocksight_transformer.rules import pages, web

_SAYS_NOTHING = (pages.ERROR, pages.NO_BODY, pages.UNPROVEN)
_PERMANENT = (301, 308)
_REFERRER_FIELDS = ("utm_", "ref", "source=")


def check_answer(visit: Visit, country: str | None, page_model: PageModel | None) -> PageCheck | None:
    """The page that ended the path. For a path that failed, None unless a censor had answered before."""
    hops, control, dns, fingerprints = visit.hops, visit.control, visit.dns, visit.fingerprints
    last = hops[-1]
    if last.status and last.stop is None:
        page = check_page(hops, control, dns.mismatch > 0, country, fingerprints, page_model)
        dead_end = last.status >= 400 and page.rule in _SAYS_NOTHING and not page.sites_own
        return _injected(last) if dead_end and _led_away(hops, control) else page
    if known := fingerprinted_redirect(hops, fingerprints):
        words = f"was redirected in cleartext to a known block page (fingerprint {known.name})"
        return PageCheck(0.0, web.REDIRECT_FINGERPRINT, words, fingerprint=known.name)
    if last.status and not last.redirects and not last.verified:
        # A box that injects a page often resets the connection right after it.
        page = check_page(hops, control, dns.mismatch > 0, country, fingerprints, page_model)
        return page if page.rule.verdict == "blocked" or page.rule is pages.PORTAL else None
    if last.stop and last.stop.failure not in PROBES_OWN and _led_away(hops, control):
        return _injected(last)
    return None


def similarity(visit: Visit, page: PageCheck | None) -> float:
    """body_similarity_score. Having no page is as unlike the site's as can be, if a witness did better."""
    if page is not None:
        return page.score
    stop = visit.last.stop
    if stop is None or stop.failure in (*PROBES_OWN, FailureKind.BAD_REDIRECT):
        return nan
    witnesses = visit.witnesses
    misled = visit.dns.mismatch == 1 and witnesses.found_the_site
    return 0.0 if witnesses.site_is_up or misled or witnesses.passed(stop) else nan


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
    # The control's headers are those of its last hop, so another Server alone shows little.
    if detour.source.headers.get("server") == control.headers.get("server"):
        return False
    return is_address(detour.target.host) or _reports_the_site(detour)


def _reports_the_site(detour: Detour) -> bool:
    """Some boxes sign their redirect, but tell the notice which site was asked for.

    A site that has moved can name its old domain too. It redirects for good or to HTTPS, or names it as a
    referrer for its statistics.
    """
    if detour.source.status in _PERMANENT or detour.target.secure:
        return False
    site = detour.source.url.host.removeprefix("www.")
    fields = detour.target.text.partition("?")[2].split("&")
    return any(site in field and not field.startswith(_REFERRER_FIELDS) for field in fields)
