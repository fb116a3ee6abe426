"""Decides whether an app would work, from the endpoints of each service that it needs."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach
from blocksight_transformer.observation import Finding
from blocksight_transformer.rules import apps

# Overloaded servers and poor connections cause these too. The other mechanisms take an answer from someone.
_SILENT = ("timeout", "failure", "unreachable")
_ANSWERS = (FailureKind.DENIED, FailureKind.BOGON, FailureKind.REFUSED, FailureKind.RESET, FailureKind.CLOSED)


class Service(NamedTuple):
    """Endpoints that do one job for the app. Shares are of those that clearly worked or clearly failed."""

    one: str
    several: str
    """What to call them: "data centre" and "data centres"."""
    endpoints: Sequence[Endpoint]
    needed: bool = True
    works_from: Fraction = Fraction(0)
    """The share that must work. One endpoint always must."""
    blocked_from: Fraction = Fraction(1)
    """The share that must fail."""
    one_tells: bool = False
    """Whether one endpoint's failure can show a block: it is the only one, or a random sample."""

    @property
    def working(self) -> list[Endpoint]:
        return [each for each in self.endpoints if each.works]

    @property
    def failing(self) -> list[Endpoint]:
        return [each for each in self.endpoints if each.reach is Reach.FAILED]

    @property
    def works(self) -> bool:
        working = len(self.working)
        return working > 0 and working >= self.works_from * (working + len(self.failing))

    @property
    def is_blocked(self) -> bool:
        # An endpoint whose try says nothing might have worked, so most must have been clear.
        failing = len(self.failing)
        clear = failing + len(self.working)
        return 2 * clear >= len(self.endpoints) and failing >= self.blocked_from * clear > 0

    def name_some(self, owner: str, count: int) -> str:
        """Such as "5 of Signal's 6 hosts"."""
        total = len(self.endpoints)
        if total == 1:
            return f"{owner} {self.one}"
        some = str(count) if count < total else "both" if total == 2 else "all"
        return f"{some} of {owner} {'' if some == 'both' else f'{total} '}{self.several}"


class Judgement(NamedTuple):
    finding: Finding
    witness: Endpoint | None = None
    """The endpoint that shows the finding best."""
    alone: bool = False
    """Whether that endpoint would lead to the verdict by itself."""


def judge(app: str, services: Sequence[Service]) -> Judgement:
    owner = f"{app}'s"
    tested = [service for service in services if service.endpoints]
    needed = [service for service in tested if service.needed]
    endpoints = [endpoint for service in tested for endpoint in service.endpoints]
    if not needed:
        return Judgement(
            Finding(apps.UNTESTED, f"The record holds no try to reach a server that {app} needs")
        )
    if all(service.works for service in needed):
        return _working(owner, needed[0], tested)
    if any(endpoint.reach is Reach.PORTAL for endpoint in endpoints):
        reason = f"A captive portal answered in place of {app}, so the probe was not let out of its network"
        return Judgement(Finding(apps.PORTAL, reason))
    heard = any(map(_heard_from, endpoints))
    if not heard and _looks_offline(endpoints):
        return Judgement(
            Finding(apps.OFFLINE, "Nothing on the network answered, so the probe may be offline")
        )
    if blocked := next((service for service in needed if service.is_blocked), None):
        return _blocked(owner, blocked, tested, heard)
    doubtful = next(service for service in needed if not service.works)
    if doubtful.failing:
        reason = f"{_failures(owner, doubtful)}, which leaves it open whether {app} would work"
        return Judgement(Finding(apps.PARTLY, _sentence(reason)), doubtful.failing[0])
    unclear = doubtful.name_some(owner, len(doubtful.endpoints))
    reason = f"The result is unclear for {unclear} ({doubtful.endpoints[0].cause})"
    return Judgement(Finding(apps.UNTESTED, reason))


def _working(owner: str, main: Service, tested: Sequence[Service]) -> Judgement:
    witness = min(main.working, key=lambda each: (each.reach, not each.hop.verified))
    answered = witness.reach is Reach.ANSWERED
    reason = (
        f"{main.name_some(owner, len(main.working))} {'answered' if answered else 'accepted a connection'}"
    )
    if excused := [each for each in main.working if each.cause]:
        reason += f" ({_for_some(len(excused), main.working)}{excused[0].cause})"
    others = [_failures("its", service) for service in tested if service is not main and service.failing]
    if others or main.failing:
        reason += ", so the app would work"
    if others:
        reason += f", although {', and '.join(others)}"
    rule = apps.ANSWERED if answered else apps.CONNECTED
    return Judgement(Finding(rule, _sentence(reason)), witness, alone=True)


def _blocked(owner: str, blocked: Service, tested: Sequence[Service], heard: bool) -> Judgement:
    witness = _typical(blocked.failing)
    reason = _failures(owner, blocked)
    alone = len({each.name for service in tested if service.needed for each in service.failing}) == 1
    silent = witness.mechanism.endswith(_SILENT)
    # Silence is common by chance, but not at several addresses at once.
    telling = not silent or len({connect.ip for connect in witness.hop.connects}) > 2
    if alone and not (blocked.one_tells and telling):
        reason += ", and one such failure is too little to call blocking"
        return Judgement(Finding(apps.LONE_FAILURE, _sentence(reason)), witness)
    spare = next((service for service in tested if not service.needed), None)
    if spare and spare.working and len(spare.endpoints) > 1:
        reason += f", while {spare.name_some('its', len(spare.working))} answered"
    rule = apps.TAMPERED if not silent else apps.FAILED if heard else apps.SILENCE
    return Judgement(Finding(rule, _sentence(reason), Mechanism.named(witness.mechanism)), witness, alone)


def _heard_from(endpoint: Endpoint) -> bool:
    """Whether anything came back from the network, true or forged."""
    hop = endpoint.hop
    return bool(
        hop.status
        or (hop.lookup and hop.lookup.addresses)
        or any(not connect.failure for connect in hop.connects)
        or (hop.stop and hop.stop.failure in _ANSWERS)
    )


def _looks_offline(endpoints: Sequence[Endpoint]) -> bool:
    """A censor's firewall drops the app's packets. A dead connection also fails lookups, or has no route."""
    stops = [each.hop.stop for each in endpoints if each.hop.stop]
    dropped = sum(stop.failure in (FailureKind.TIMEOUT, FailureKind.SUSPENDED) for stop in stops)
    return any(stop.layer == "dns" for stop in stops) or 2 * dropped < len(stops)


def _typical(failing: Sequence[Endpoint]) -> Endpoint:
    counts = Counter(each.mechanism for each in failing)
    return max(failing, key=lambda each: counts[each.mechanism])


def _failures(owner: str, service: Service) -> str:
    typical = _typical(service.failing)
    alike = sum(each.mechanism == typical.mechanism for each in service.failing)
    cause = _for_some(alike, service.failing) + typical.cause
    return f"{service.name_some(owner, len(service.failing))} failed ({cause})"


def _for_some(count: int, endpoints: Sequence[Endpoint]) -> str:
    return "" if count == len(endpoints) else f"for {count} of them, "


def _sentence(words: str) -> str:
    return words[0].upper() + words[1:]
