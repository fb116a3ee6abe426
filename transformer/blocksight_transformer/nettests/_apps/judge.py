"""Decides whether an app is blocked, wholly or in part, from the endpoints of its services."""

from collections.abc import Sequence
from typing import NamedTuple

from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach
from blocksight_transformer.nettests._apps.services import Service, count_servers
from blocksight_transformer.observation import Finding
from blocksight_transformer.rules import Rule, apps

_ANSWERS = (FailureKind.DENIED, FailureKind.BOGON, FailureKind.REFUSED, FailureKind.RESET, FailureKind.CLOSED)


class Judgement(NamedTuple):
    finding: Finding
    witness: Endpoint | None = None
    """The endpoint that shows the finding best."""


def judge(app: str, services: Sequence[Service]) -> Judgement:
    tested = [service for service in services if service.endpoints]
    needed = [service for service in tested if service.needed]
    endpoints = [endpoint for service in tested for endpoint in service.endpoints]
    if not needed:
        return _judgement(apps.UNTESTED, f"the record holds no try to reach a server that {app} needs")
    if not all(service.works for service in needed):
        if any(endpoint.reach is Reach.PORTAL for endpoint in endpoints):
            reason = (
                f"a captive portal answered in place of {app}, so the probe was not let out of its network"
            )
            return _judgement(apps.PORTAL, reason)
        if not any(map(_heard_from, endpoints)) and _looks_offline(endpoints):
            return _judgement(apps.OFFLINE, "nothing on the network answered, so the probe may be offline")
    owner = f"{app}'s"
    if blocked := next((service for service in needed if service.is_blocked), None):
        return _blocked(owner, blocked, tested)
    singled_out = [service for service in tested if service.is_singled_out]
    if singled_out and any(endpoint.works for endpoint in endpoints):
        return _partly_blocked(owner, singled_out, tested)
    if doubtful := next((service for service in tested if _is_doubtful(service)), None):
        return _undecided(app, doubtful)
    return _working(owner, needed[0], tested)


def _is_doubtful(service: Service) -> bool:
    return not service.works if service.needed else service.one_tells and bool(service.failing)


def _working(owner: str, main: Service, tested: Sequence[Service]) -> Judgement:
    witness = min(main.working, key=lambda each: (each.reach, not each.hop.verified))
    reason = _successes(owner, main)
    if excused := [each for each in main.working if each.cause]:
        reason += f" ({_for_some(len(excused), main.working)}{excused[0].cause})"
    others = [_failures("its", service) for service in tested if service is not main and service.failing]
    if others or main.failing:
        reason += ", so the app would work"
    if others:
        reason += f", although {', and '.join(others)}"
    return _judgement(apps.ANSWERED if witness.reach is Reach.ANSWERED else apps.CONNECTED, reason, witness)


def _undecided(app: str, service: Service) -> Judgement:
    owner = f"{app}'s"
    if not service.failing:
        unclear = service.name_some(owner, len(service.endpoints))
        return _judgement(
            apps.UNTESTED, f"the result is unclear for {unclear} ({service.endpoints[0].cause})"
        )
    if not service.needed:
        return _lone_failure(owner, service)
    reason = f"{_failures(owner, service)}, which leaves it open whether {app} would work"
    return _judgement(apps.PARTLY, reason, service.typical_failure)


def _lone_failure(owner: str, service: Service) -> Judgement:
    reason = f"{_failures(owner, service)}, and one such failure is too little to call blocking"
    return _judgement(apps.LONE_FAILURE, reason, service.typical_failure)


def _blocked(owner: str, blocked: Service, tested: Sequence[Service]) -> Judgement:
    witness = blocked.typical_failure
    failing = {each.name for service in tested if service.needed for each in service.failing}
    # Silence is common by chance, but not at several addresses at once.
    telling = not witness.is_silent or len({connect.ip for connect in witness.hop.connects}) > 2
    if len(failing) == 1 and not (blocked.one_tells and telling):
        return _lone_failure(owner, blocked)
    heard = any(_heard_from(each) for service in tested for each in service.endpoints)
    rule = apps.TAMPERED if not witness.is_silent else apps.FAILED if heard else apps.SILENCE
    return _judgement(rule, _failures(owner, blocked), witness, _spared([blocked], tested))


def _partly_blocked(owner: str, singled_out: Sequence[Service], tested: Sequence[Service]) -> Judgement:
    witness = singled_out[0].typical_failure
    failing = [each for service in singled_out for each in service.failing]
    rule = apps.PART_SILENT if witness.is_silent and count_servers(failing) == 1 else apps.SINGLED_OUT
    # A service whose endpoints an earlier one has all named would be counted twice.
    named = [_failures(owner, singled_out[0])]
    first = {each.name for each in singled_out[0].endpoints}
    named += [_failures("its", each) for each in singled_out[1:] if each.endpoints[0].name not in first]
    return _judgement(rule, " and ".join(named), witness, _spared(singled_out, tested))


def _spared(hit: Sequence[Service], tested: Sequence[Service]) -> str:
    """What of the app still answered, in a reason's words. Empty if nothing did."""
    for service in (*hit, *tested):
        if service.working:
            return _successes("its", service)
    return ""


def _judgement(rule: Rule, reason: str, witness: Endpoint | None = None, spared: str = "") -> Judgement:
    if spared:
        reason += f", while {spared}"
    reason = reason[0].upper() + reason[1:]
    if witness is None or witness.works:
        return Judgement(Finding(rule, reason), witness)
    return Judgement(witness.finding(rule, reason, "partial" if spared else "full"), witness)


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


def _successes(owner: str, service: Service) -> str:
    working = service.working
    answered = any(each.reach is Reach.ANSWERED for each in working)
    return f"{service.name_some(owner, len(working))} {'answered' if answered else 'accepted a connection'}"


def _failures(owner: str, service: Service) -> str:
    typical = service.typical_failure
    alike = sum(each.mechanism == typical.mechanism for each in service.failing)
    cause = _for_some(alike, service.failing) + typical.cause
    return f"{service.name_some(owner, len(service.failing))} failed ({cause})"


def _for_some(count: int, endpoints: Sequence[Endpoint]) -> str:
    return "" if count == len(endpoints) else f"for {count} of them, "
