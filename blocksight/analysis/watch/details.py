"""Keeps each incident's hours and clues in the record, reading only the results that are new."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from blocksight.analysis.incidents import Clue, Findings, Hour, Incident
from blocksight.analysis.incidents.wording import start
from blocksight.analysis.watch.record import IncidentDetail, Record
from blocksight.analysis.watch.store import ResultStore

_SHOWN_AFTER_THE_END = timedelta(days=2)
# Clues cannot be added up round by round. A large incident's are counted again when it has grown this much.
_SMALL, _GROWTH, _RECOUNTED = 200, 1.25, timedelta(days=7)


def changed_details(
    record: Record,
    store: ResultStore,
    known: dict[str, Incident],
    changed: Sequence[Incident],
    findings: Findings,
) -> dict[str, IncidentDetail]:
    """By id. `known` are the record's incidents, and `changed` are about to replace some or join them."""
    since, now = findings.since, known | {each.id: each for each in changed}
    fresh = {each.id for each in changed if each.id not in known or start(each) < start(known[each.id])}
    going_on = [each for each in now.values() if each.id not in fresh and _is_shown_since(each, since)]
    hours = store.hourly([now[name] for name in fresh]) | store.hourly(going_on, since)
    before = {name: record.detail(name) or IncidentDetail([], []) for name in hours if hours[name]}

    grown = [each for each in changed if each.id in before and _has_grown(each, before[each.id])]
    lately = findings.newest - _RECOUNTED if since and findings.newest else None
    clues = store.clues([each for each in grown if each.id in fresh])
    clues |= store.clues([each for each in grown if each.id not in fresh], lately)

    details = {
        name: IncidentDetail(
            _merged_hours([*old.hours, *hours[name]]),
            _merged_clues([*clues.get(name, []), *old.clues]),
            now[name].evidence.blocked if name in clues else old.blocked,
        )
        for name, old in before.items()
    }
    return {name: detail for name, detail in details.items() if detail != before[name]}


def _is_shown_since(incident: Incident, since: datetime | None) -> bool:
    end = incident.ended or (incident.evidence.last_blocked.time if incident.state == "withdrawn" else None)
    return since is None or end is None or end + _SHOWN_AFTER_THE_END >= since


def _has_grown(incident: Incident, detail: IncidentDetail) -> bool:
    blocked = incident.evidence.blocked
    return blocked > detail.blocked * (1 if blocked < _SMALL or incident.ended else _GROWTH)


def _merged_hours(hours: Iterable[Hour]) -> list[Hour]:
    latest = {(each.hour, each.network): each for each in hours}
    return [latest[key] for key in sorted(latest)]


def _merged_clues(clues: Iterable[Clue]) -> list[Clue]:
    """A count over fewer days, as after expiry, never lowers an earlier one."""
    most: dict[tuple[str, str], Clue] = {}
    for clue in clues:
        key = clue.field, clue.value
        most[key] = max(most.get(key, clue), clue, key=lambda each: each.count)
    return list(most.values())
