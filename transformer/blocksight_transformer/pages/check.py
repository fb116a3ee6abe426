"""Whether the probe got what the site serves: by who answered, where redirects led and what the page is."""

from math import inf, nan
from typing import NamedTuple

from blocksight.core.hosts import host_name
from blocksight.core.result import Verdict
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.fingerprints import Fingerprint, Fingerprints
from blocksight_transformer.pages.headers import is_anonymous, is_signed
from blocksight_transformer.pages.model import PageKind, PageModel, bundled_page_model
from blocksight_transformer.pages.page import Page, worst_detour
from blocksight_transformer.pages.reading import Reading, read_page
from blocksight_transformer.rules import Rule, pages

# Probabilities of a notice: from the first a page is one, and from the second it cannot be `ok`.
NOTICE_FROM = 0.25
DOUBT_FROM = 0.15
_HALVES_THE_SCORE, _DOUBTFUL_SCORE = 0.2, 0.3

_DESCRIPTIONS = {
    PageKind.REFUSAL: "a refusal of the kind that sites and their firewalls send",
    PageKind.CHALLENGE: "a browser challenge",
    PageKind.ERROR: "an error or a server's default page",
    PageKind.PARKED: "the page of a parked domain",
    PageKind.CONTENT: "an ordinary page unlike the control's",
}
_RULES = {
    PageKind.REFUSAL: pages.REFUSAL,
    PageKind.CHALLENGE: pages.CHALLENGE,
    PageKind.ERROR: pages.ERROR,
    PageKind.PARKED: pages.PARKED,
    PageKind.CONTENT: pages.CONTENT,
}
_LIKELY_FROM, _SURE_FROM, _PLAIN_FROM = 0.5, 0.7, 0.9
_SIGN_IN_TO_THE_NETWORK = 511
# Firewalls and portals are made by the makers of web filters, and share their fingerprints.
_GATEKEEPERS = (PageKind.REFUSAL, PageKind.CHALLENGE, PageKind.PORTAL)


class PageCheck(NamedTuple):
    score: float
    """body_similarity_score."""
    rule: Rule
    words: str
    """Follows "The probe"."""
    sites_own: bool = False
    """Whether the answer bears marks of the site's own servers."""
    close_call: bool = False
    """The page model is unsure. The 12 features do not show that, so the rule decides."""
    sender_unknown: bool = False
    """As in `Finding`, like the next three."""
    may_be_notice: bool = False
    fingerprint: str | None = None
    template: str | None = None

    @property
    def verdict(self) -> Verdict:
        return "unknown" if self.sender_unknown else self.rule.verdict


def check_page(
    hops: list[Hop],
    control: ControlView | None,
    other_address: bool,
    country: str | None,
    fingerprints: Fingerprints | None,
    page_model: PageModel | None = None,
) -> PageCheck:
    page = Page(hops, control, other_address)
    got = f"got status {page.hop.status} from {host_name(page.hop.url.host)}"
    if page.hop.verified and page.detour is None and not page.may_be_passed_on:
        score = nan if page.control is None or page.body_removed else 1.0
        words = f"{got} over verified TLS, so the site itself answered"
        return PageCheck(score, pages.VERIFIED, words, sites_own=True)
    if page.matches_control:
        words = f"{got}, with the same page as the control"
        return PageCheck(1.0, pages.SAME, words, sites_own=True)

    way = ""
    if page.detour:
        way = f"was redirected in cleartext to {host_name(page.detour.target.host)} and "
        got = f"got status {page.hop.status} there" if page.detour.target.host == page.hop.url.host else got
    reading = None if page.body_removed else read_page(page, page_model or bundled_page_model())
    template = reading.template if reading else None
    if known := _telling_fingerprint(hops, page, reading, country, fingerprints):
        words = f"{way}got a known block page (fingerprint {known.name})"
        return PageCheck(0.0, pages.FINGERPRINT, words, fingerprint=known.name, template=template)
    if reading is None:
        own = page.bears_sites_marks
        words = f"{way}{got}, but the record holds no body to compare"
        return PageCheck(nan, pages.NO_BODY, words, own, sender_unknown=not own)
    return _check_by_kind(page, reading, control, f"{way}{got}")._replace(template=template)


def fingerprinted_redirect(hops: list[Hop], fingerprints: Fingerprints | None) -> Fingerprint | None:
    return next(iter(_fingerprints_on_redirects(hops, fingerprints)), None)


def injected_redirect(hops: list[Hop], control: ControlView | None) -> bool:
    """Whether an unsigned cleartext redirect led off a site that signs its answers."""
    detour = worst_detour(hops)
    if detour is None or control is None:
        return False
    return is_anonymous(detour.source.headers) and is_signed(control.headers)


def _check_by_kind(page: Page, reading: Reading, control: ControlView | None, got: str) -> PageCheck:
    kinds, notice = reading.kinds, _chance_of_a_notice(page, reading, control)
    has_control = control is not None
    # Stored models take 0.25 or less for a block page, so the divisor is 4 or more for a notice.
    score = (1 + page.resemblance) / 2 / (1 + (notice / _HALVES_THE_SCORE) ** 6)
    if notice >= _needed_for_a_notice(page, reading):
        words = f"{got}, a page that reads as a block notice"
        return PageCheck(score, pages.NOTICE, words, close_call=notice < _SURE_FROM)

    score = score if page.control else nan
    kind = _likeliest_harmless(kinds) if page.for_people or page.hop.status >= 400 else PageKind.CONTENT
    if page.hop.status == _SIGN_IN_TO_THE_NETWORK or (kind is PageKind.PORTAL and not page.bears_sites_marks):
        words = f"{got}, a captive portal: the network wants a sign-in or a payment before it lets anyone out"
        return PageCheck(score, pages.PORTAL, words)
    if notice >= DOUBT_FROM:
        words = f"{got}, a page that may or may not be a block notice"
        return PageCheck(_DOUBTFUL_SCORE, pages.UNPROVEN, words, may_be_notice=True)

    # On the site's own servers, a sign-in page is the site's.
    kind = PageKind.CONTENT if kind is PageKind.PORTAL else kind
    words = f"{got}, {_DESCRIPTIONS[kind]}"
    if page.bears_sites_marks:
        words += ", with the marks of the site's own servers"
        return PageCheck(score, _RULES[kind], words, sites_own=True, sender_unknown=not has_control)
    fails_alike = page.control is not None and page.control.status == page.hop.status >= 400
    if fails_alike or (has_control and page.at_the_site and _only_sites_serve(page, reading, kind)):
        return PageCheck(score, _RULES[kind], words)
    words += ", but nothing shows that the site sent it"
    # A censor may pose as an error or a refusal, and a few unplaced words may say anything.
    if page.for_people and not _only_sites_serve(page, reading, kind):
        return PageCheck(_DOUBTFUL_SCORE, _RULES[kind], words, sender_unknown=True, may_be_notice=True)
    return PageCheck(score, _RULES[kind], words, sender_unknown=True)


def _chance_of_a_notice(page: Page, reading: Reading, control: ControlView | None) -> float:
    """The page has to say so itself. How it arrived can then strengthen that, or explain it away."""
    if not page.for_people:
        return 0.0
    alone, as_arrived = reading.notice_by_itself, reading.kinds[PageKind.NOTICE]
    if _is_a_strangers_refusal(page, reading, control):
        return max(alone, as_arrived) + reading.kinds[PageKind.REFUSAL]
    # Any few letters may happen to resemble a notice's.
    if reading.says_little and alone < _LIKELY_FROM:
        leads_away = reading.leads_to and _likeliest_harmless(reading.kinds) is PageKind.CONTENT
        return DOUBT_FROM if leads_away else 0.0
    # A CDN puts the site's marks on whatever it passes on, so they cannot outweigh plain words.
    if page.bears_sites_marks and alone < (_PLAIN_FROM if page.hop.status >= 400 else _SURE_FROM):
        chance = min(alone, as_arrived, DOUBT_FROM if page.context.verified else 1)
        return max(chance, DOUBT_FROM) if alone >= _LIKELY_FROM else chance
    return max(alone, as_arrived) if alone >= DOUBT_FROM else alone


def _is_a_strangers_refusal(page: Page, reading: Reading, control: ControlView | None) -> bool:
    """A refusal that the site cannot have sent is a notice.

    A stock 403 may be its load balancer's, and a refusal with a reference its firewall's: neither is signed.
    """
    if page.hop.status not in (200, 451) or max(reading.kinds.values()) != reading.kinds[PageKind.REFUSAL]:
        return False
    unsigned = page.context.unsigned and page.detour is None and not reading.gives_reference
    return unsigned or (control is not None and control.name_denied)


def _needed_for_a_notice(page: Page, reading: Reading) -> float:
    if page.control:
        return NOTICE_FROM
    # Nothing shows that the site would have said otherwise, so the more a page holds, the surer it must read.
    if reading.has_menu or reading.is_lone_picture:
        return inf
    return _PLAIN_FROM if reading.is_full_page else _LIKELY_FROM


def _only_sites_serve(page: Page, reading: Reading, kind: PageKind) -> bool:
    if not page.for_people:
        return page.hop.status < 400
    if kind is PageKind.CONTENT:
        return reading.is_full_page
    return kind in (PageKind.CHALLENGE, PageKind.PARKED) and reading.kinds[kind] >= _SURE_FROM


def _likeliest_harmless(kinds: dict[PageKind, float]) -> PageKind:
    return max((kind for kind in kinds if kind is not PageKind.NOTICE), key=kinds.__getitem__)


def _fingerprints_on_redirects(hops: list[Hop], fingerprints: Fingerprints | None) -> list[Fingerprint]:
    if fingerprints is None:
        return []
    redirects = [hop for hop in hops if hop.redirects and not hop.verified]
    return [each for hop in redirects for each in fingerprints.in_response(hop.headers)]


def _telling_fingerprint(
    hops: list[Hop],
    page: Page,
    reading: Reading | None,
    country: str | None,
    fingerprints: Fingerprints | None,
) -> Fingerprint | None:
    """Some patterns also match a site's own firewall, or an article that quotes a notice."""
    if fingerprints is None:
        return None
    found = _fingerprints_on_redirects(hops, fingerprints)
    found += fingerprints.in_response(page.hop.headers, page.body.text)
    if reading is None:
        harmless = None
    else:
        named = [("page_template", reading.template), *(("redirect_host", host) for host in reading.leads_to)]
        found += [each for field, text in named if text and (each := fingerprints.match(field, text))]
        is_harmless = _chance_of_a_notice(page, reading, None) < DOUBT_FROM
        harmless = _likeliest_harmless(reading.kinds) if is_harmless else None
    if harmless and page.detour is None and page.bears_sites_marks:
        return None
    if local := [each for each in found if each.scope != "prod" and country in each.countries]:
        return local[0]
    is_article = harmless is PageKind.CONTENT and reading is not None and reading.is_full_page
    return found[0] if found and not (harmless in _GATEKEEPERS or is_article) else None
