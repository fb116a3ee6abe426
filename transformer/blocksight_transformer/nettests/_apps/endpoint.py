"""One host or address of an app, and what came of the probe's try to reach it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from blocksight.core.hosts import is_address
from blocksight.core.mechanisms import Mechanism
from blocksight.core.result import Extent
from blocksight_transformer.evidence.certificate import certificate_of
from blocksight_transformer.evidence.failures import PROBES_OWN, FailureKind
from blocksight_transformer.evidence.path import Hop, address_tried
from blocksight_transformer.observation import Finding
from blocksight_transformer.rules import Rule

_OPERATIONS = {"dns": "lookup", "tcp": "connection", "tls": "TLS handshake", "http": "request"}
# These say as much about the probe's clock, or about the server, as about the network.
_SAYS_NOTHING = (*PROBES_OWN, FailureKind.STALE_CERTIFICATE, FailureKind.DECLINED, FailureKind.BAD_REDIRECT)


class Reach(IntEnum):
    """Where a host was tried in several ways, the lowest of these stands for it."""

    ANSWERED = 1
    CONNECTED = 2
    """The connection was accepted, and the test went no further."""
    PORTAL = 3
    FAILED = 4
    UNCLEAR = 5


class Endpoint(NamedTuple):
    name: str
    hop: Hop
    reach: Reach
    cause: str = ""
    """A clause, such as "the TLS handshake was reset"."""
    mechanism: Mechanism | None = None
    fingerprint: str | None = None
    page_template: str | None = None

    @property
    def works(self) -> bool:
        return self.reach <= Reach.CONNECTED

    @property
    def layer(self) -> str | None:
        return self.mechanism and self.mechanism.layer

    @property
    def is_silent(self) -> bool:
        return self.mechanism is not None and self.mechanism.is_silence

    @property
    def is_forged(self) -> bool:
        return self.mechanism is not None and self.mechanism.is_forgery

    @property
    def addresses(self) -> set[str]:
        """Where the probe was sent."""
        lookup = self.hop.usable_lookup
        return set(filter(is_address, lookup.addresses if lookup else [self.hop.url.host]))

    def finding(self, rule: Rule, reason: str, extent: Extent) -> Finding:
        """A finding that keeps the evidence of this endpoint's failure."""
        refused = certificate_of(self.hop.stop.entry) if self.hop.stop else None
        return Finding(
            rule,
            reason,
            self.mechanism,
            extent=extent,
            address=address_tried(self.hop),
            certificate_issuer=(refused and refused.issuer) or None,
            page_template=self.page_template,
            fingerprint=self.fingerprint,
        )

    def failed(self, cause: str, mechanism: Mechanism | None) -> "Endpoint":
        return self._replace(reach=Reach.FAILED, cause=cause, mechanism=mechanism)

    def unclear(self, cause: str) -> "Endpoint":
        return self._replace(reach=Reach.UNCLEAR, cause=cause, mechanism=None)


def endpoint_of(name: str, hop: Hop) -> Endpoint:
    """By where the hop stopped. Any status counts as an answer: servers change theirs without notice."""
    endpoint = Endpoint(name, hop, Reach.ANSWERED)
    if stop := hop.stop:
        denied = stop.failure is FailureKind.DENIED
        cause = f"the {_OPERATIONS[stop.layer]} {stop.failure.words}"
        if stop.failure in _SAYS_NOTHING:
            return endpoint.unclear(cause)
        cause = "the resolver denied the name" if denied else cause
        return endpoint.failed(cause, Mechanism.at(stop.layer, stop.failure.how))
    if hop.status or hop.handshakes:
        return endpoint
    if hop.connects:
        return endpoint._replace(reach=Reach.CONNECTED)
    return endpoint.unclear("the probe did not connect")


def best_of(tries: Iterable[Endpoint]) -> Endpoint:
    return min(tries, key=lambda endpoint: endpoint.reach)


def doubt_connections(endpoint: Endpoint, others: Sequence[Endpoint]) -> Endpoint:
    """Anything accepts a bare connection, so it proves nothing at an address that is shown to be false."""
    if endpoint.reach is not Reach.CONNECTED:
        return endpoint
    for other in others:
        if other.is_forged and endpoint.addresses and endpoint.addresses <= other.addresses:
            return endpoint.failed("another host met an impostor at the same address", other.mechanism)
    looked_up = [other for other in others if other.hop.lookup]
    if 2 * sum(other.is_forged and other.layer == "dns" for other in looked_up) > len(looked_up):
        return endpoint.unclear("the resolver gave false addresses for most hosts")
    return endpoint
