"""Names the rule that applies to a visit, and keeps the evidence that a result shows."""

from msgspec.structs import replace

from blocksight.core.hosts import host_name
from blocksight_transformer.evidence.certificate import certificate_of
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES
from blocksight_transformer.evidence.path import address_tried
from blocksight_transformer.nettests.web_connectivity.failure_rules import weigh_failure
from blocksight_transformer.nettests.web_connectivity.page_rules import weigh_page
from blocksight_transformer.nettests.web_connectivity.visit import Visit, false_answer
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.check import PageCheck
from blocksight_transformer.pages.page import worst_detour
from blocksight_transformer.rules import web


def find(visit: Visit, page: PageCheck | None) -> Finding:
    finding = _weigh(visit, page)
    if finding.verdict == "ok":
        return finding
    dns, stop = visit.dns, visit.last.stop
    blames_dns = finding.mechanism.startswith("dns.") and dns.how
    address = dns.address or address_tried(visit.hops[dns.depth] if blames_dns else visit.last)
    refused = certificate_of(stop.entry) if stop and stop.failure in CERTIFICATE_FAILURES else None
    # A site's move to its other domain is no suspect, unless what came of it is.
    detour = worst_detour(visit.hops) if page and not page.sites_own else None
    return replace(
        finding,
        address=address,
        certificate_issuer=refused and (refused.issuer or None),
        redirect_host=detour and detour.target.host,
        page_template=page and page.template,
        fingerprint=finding.fingerprint or (page and page.fingerprint),
    )


def _weigh(visit: Visit, page: PageCheck | None) -> Finding:
    if page is not None:
        return weigh_page(visit, page)
    if visit.last.stop is not None:
        return weigh_failure(visit, visit.last.stop)
    request = f"the probe's request to {host_name(visit.last.url.host)}"
    reason = f"The record ends before {request} succeeds or fails"
    if visit.dns.false_on_its_face:
        return false_answer(visit.dns, reason)
    return Finding(web.PROBE_INCOMPLETE, reason)
