"""One host or address of an app, and what came of the probe's try to reach it."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.failures import PROBES_OWN, FailureKind
from blocksight_transformer.evidence.path import Hop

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
    mechanism: str = ""

    @property
    def works(self) -> bool:
        return self.reach <= Reach.CONNECTED

    def failed(self, cause: str, mechanism: str) -> "Endpoint":
        return self._replace(reach=Reach.FAILED, cause=cause, mechanism=mechanism)

    def unclear(self, cause: str) -> "Endpoint":
        return self._replace(reach=Reach.UNCLEAR, cause=cause, mechanism="")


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
