"""What the probe's resolvers answered for one host."""

from collections.abc import Collection

import msgspec

from blocksight.core.hosts import fold_name, spellings
from blocksight_transformer.evidence.failures import FailureKind, kind_of
from blocksight_transformer.measurement import Answer, NetworkKeys, Query

# Resolvers that version 0.5 asks for a second opinion, and a browser would not.
_ENCRYPTED_ENGINES = frozenset({"doh", "dot", "doq"})
_CLEARTEXT_ENGINES = frozenset({"udp", "tcp"})
_OTHER_ENGINES = _ENCRYPTED_ENGINES | _CLEARTEXT_ENGINES


class Lookup(msgspec.Struct, eq=False, gc=False):
    addresses: set[str]
    answers: list[Answer]
    failure: FailureKind | None
    """Why there is no address."""
    _by_family: "dict[bool, Lookup] | None" = None

    @property
    def aliases(self) -> set[str]:
        named = (answer.hostname for answer in self.answers if not (answer.ipv4 or answer.ipv6))
        return {name.rstrip(".") for name in named if name}

    @property
    def networks(self) -> set[int]:
        return {answer.asn for answer in self.answers if answer.asn}

    def of_family(self, ipv6: bool) -> "Lookup":
        """Without the addresses of the other family, unless there are no others."""
        self._by_family = self._by_family or {}
        if ipv6 not in self._by_family:
            addresses = {address for address in self.addresses if (":" in address) is ipv6}
            answers = [answer for answer in self.answers if not (answer.ipv4 if ipv6 else answer.ipv6)]
            self._by_family[ipv6] = Lookup(addresses, answers, None)
        return self._by_family[ipv6] if self._by_family[ipv6].addresses else self


_NOT_ASKED = Lookup(set(), [], FailureKind.LOOKUP_FAILED)
_BY_WEIGHT = (FailureKind.BOGON, FailureKind.TIMEOUT, FailureKind.OFFLINE, FailureKind.PROBE_ERROR)


class Resolvers:
    """A measurement's queries by host, so that each is read once however many hops there are."""

    __slots__ = ("_encrypted", "_lookups", "_queries", "_system")

    def __init__(self, keys: NetworkKeys) -> None:
        self._system: dict[str | None, dict[str | None, list[Query]]] = {}
        self._encrypted: dict[str | None, list[Query]] = {}
        self._lookups: dict[int, Lookup] = {}
        queries = keys.queries or ()
        if not queries and keys.dns_experiment_failure:
            queries = [Query(failure=keys.dns_experiment_failure)]
        self._queries = queries
        for query in queries:
            name = None if query.hostname is None else fold_name(query.hostname)
            if query.engine not in _OTHER_ENGINES:
                tag = query.depth_tag if query.tags else None
                self._system.setdefault(name, {}).setdefault(tag, []).append(query)
            elif query.engine in _ENCRYPTED_ENGINES:
                self._encrypted.setdefault(name, []).append(query)

    def system(self, host: str, depth: int = 0) -> Lookup | None:
        """What the device's own resolver gave, as it would to a browser or an app."""
        # A query that names no host is for the first hop's.
        by_tag = self._system.get(host) or self._system.get(spellings(host)[-1])
        by_tag = by_tag or (None if depth else self._system.get(None))
        if by_tag is None:
            return None
        # Early 0.5 has no tags: it looked each host up once, however many hops it served.
        queries = by_tag.get(f"depth={depth}") or by_tag.get(None) or next(iter(by_tag.values()))
        return self._merged(queries)

    def encrypted(self, host: str) -> Lookup:
        """What encrypted DNS gave, which nobody on the way can forge. If it was not asked, it failed."""
        for name in spellings(host):
            if name in self._encrypted:
                return self._merged(self._encrypted[name])
        return _NOT_ASKED

    def given_in_cleartext(self, addresses: set[str]) -> bool:
        """Whether a public resolver that was asked without encryption gave one of them too."""
        asked = (query for query in self._queries if query.engine in _CLEARTEXT_ENGINES)
        return any((each.ipv4 or each.ipv6) in addresses for query in asked for each in query.answers or ())

    def networks_of(self, addresses: Collection[str]) -> set[int]:
        """As any resolver's answer records them."""
        answers = (answer for query in self._queries for answer in query.answers or ())
        return {each.asn for each in answers if each.asn and (each.ipv4 or each.ipv6) in addresses}

    def _merged(self, queries: list[Query]) -> Lookup:
        lookup = self._lookups.get(id(queries))
        if lookup is None:
            lookup = self._lookups[id(queries)] = _merge(queries)
        return lookup


def _merge(queries: list[Query]) -> Lookup:
    answers = [answer for query in queries for answer in query.answers or ()]
    addresses = {address for answer in answers if (address := answer.ipv4 or answer.ipv6)}
    return Lookup(addresses, answers, None if addresses else _failure_of(queries))


def _failure_of(queries: list[Query]) -> FailureKind:
    failures = {kind_of(query.failure) if query.failure else FailureKind.DENIED for query in queries}
    # An empty AAAA answer beside a lost A query is no denial.
    if failures == {FailureKind.DENIED}:
        return FailureKind.DENIED
    return next((kind for kind in _BY_WEIGHT if kind in failures), FailureKind.LOOKUP_FAILED)
