"""One measurement of a site, read: what the rules are asked about."""

import msgspec

from blocksight.core.hosts import host_name
from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.path import Hop, Stop
from blocksight_transformer.evidence.witnesses import Witnesses
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.observation import Finding
from blocksight_transformer.pages.headers import from_cdn
from blocksight_transformer.rules import Rule, rule_table, web

_RULES = {rule.id: rule for rule in rule_table()["web"]}
_OPERATIONS = {"dns": "lookup of", "tcp": "connection to", "tls": "TLS handshake with", "http": "request to"}


class Visit(msgspec.Struct, gc=False):
    hops: list[Hop]
    resolvers: Resolvers
    control: ControlView | None
    dns: DnsCheck
    fingerprints: Fingerprints | None
    _witnesses: Witnesses | None = None

    @property
    def last(self) -> Hop:
        return self.hops[-1]

    @property
    def witnesses(self) -> Witnesses:
        """Of the last hop."""
        if self._witnesses is None:
            self._witnesses = Witnesses(self.last, self.hops[0], self.resolvers, self.control)
        return self._witnesses

    @property
    def only_the_probe_resolves(self) -> bool:
        control = self.control
        return self.dns.mismatch == 0.5 and bool(control and control.found_no_address and not control.status)

    @property
    def suspected_dns(self) -> DnsCheck:
        """For when a stranger answered. Only a CDN has a good reason to answer from another address."""
        if self.dns.mismatch != 0.5 or self.dns.how or self.control is None or from_cdn(self.control.headers):
            return self.dns
        return DnsCheck(0.5, "forged", "The resolver gave another address than the control's")

    @property
    def control_words(self) -> str:
        if self.control is None:
            return ", and there is no control to compare with"
        if self.control.status:
            return f", while the control got status {self.control.status}"
        return ", and the control could not load the site"

    def failure_words(self, stop: Stop) -> str:
        """What went wrong, beside what the witnesses found at that step."""
        operation = _OPERATIONS[stop.layer if stop.layer_is_known else "http"]
        words = f"probe's {operation} {host_name(self.last.url.host)} {stop.failure.words}"
        if self.last.status and stop.failure is not FailureKind.BAD_REDIRECT:
            words += " after the response began"
        opening = "After a redirect, the" if len(self.hops) > 1 else "The"
        return f"{opening} {words}{self._witness_words(stop)}"

    def _witness_words(self, stop: Stop) -> str:
        if self.witnesses.site_is_up:
            return self.control_words
        if self.last.verified_elsewhere:
            return ", while TLS proved the site at an address from another resolver"
        if not self.witnesses.passed(stop):
            return self.control_words
        place = "" if stop.layer == "dns" else " at the same address"
        return f", while the same step worked for the control{place}"


def rule_for(mechanism: Mechanism) -> Rule:
    """The rule of the same name, or else the one for any other failure at that layer."""
    return _RULES.get(mechanism) or _RULES[f"{mechanism.layer}.failure"]


def false_answer(dns: DnsCheck, consequence: str, settled: bool = False) -> Finding:
    """The first layer that was touched takes the blame for what followed."""
    return Finding(
        rule_for(Mechanism.at("dns", dns.how)),
        f"{dns.words}; {lower_first(consequence)}",
        settled=settled or dns.proved,
        fingerprint=dns.fingerprint,
    )


def unwitnessed(reason: str) -> Finding:
    """A dying name and a forged answer for a dead one look the same."""
    return Finding(web.DNS_UNWITNESSED, f"Only the probe's resolver knows the name; {lower_first(reason)}")


def lower_first(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
