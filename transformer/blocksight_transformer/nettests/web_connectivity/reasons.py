"""The findings and phrases that a page and a failure have in common."""

from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.headers import from_cdn
from blocksight_transformer.rules import Rule, web

_DNS_RULES = {
    "nxdomain": web.DNS_NXDOMAIN,
    "bogon": web.DNS_BOGON,
    "sinkhole": web.DNS_SINKHOLE,
    "forged": web.DNS_FORGED,
}


def only_the_probe_resolves(dns: DnsCheck, control: ControlView | None) -> bool:
    return dns.mismatch == 0.5 and control is not None and control.found_no_address and not control.status


def unwitnessed(reason: str) -> Finding:
    """A dying name and a forged answer for a dead one look the same."""
    return unknown(f"Only the probe's resolver knows the name; {lower_first(reason)}", web.DNS_UNWITNESSED)


def suspect_other_address(dns: DnsCheck, control: ControlView | None) -> DnsCheck:
    """Only a CDN has a good reason to answer from another address."""
    if dns.mismatch == 0.5 and not dns.how and control and not from_cdn(control.headers):
        return DnsCheck(0.5, "forged", "The resolver gave another address than the control's")
    return dns


def blame_dns(dns: DnsCheck, reason: str, settled: bool = False) -> Finding:
    return Finding(_DNS_RULES[dns.how], reason, settled=settled)


def unknown(reason: str, rule: Rule) -> Finding:
    return Finding(rule, reason)


def after_dns(dns: DnsCheck, reason: str) -> str:
    return f"{dns.words}; {lower_first(reason)}"


def lower_first(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def control_words(control: ControlView | None) -> str:
    if control is None:
        return ", and there is no control to compare with"
    if control.status:
        return f", while the control got status {control.status}"
    return ", and the control could not load the site"
