"""Keeps each incident's hours and clues in the record, reading only the results that are new."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import msgspec

from blocksight.analysis.incidents import Clue, Findings, Hour, Incident
from blocksight.analysis.incidents.wording import start
from blocksight.analysis.watch.record import IncidentDetail, Record
from blocksight.analysis.watch.store import ResultStore
from blocksight.core.batches import batched

_Details = Iterator[tuple[str, msgspec.Raw]]

_BATCH = 100
SHOWN_AFTER_THE_END = timedelta(days=2)
# Clues cannot be added up round by round. A large incident's are counted again when it has grown this much.
_SMALL, _GROWTH, _RECOUNTED = 200, 1.25, timedelta(days=7)


def changed_details(
    record: Record,
    store: ResultStore,
    known: dict[str, Incident],
    changed: Sequence[Incident],
    findings: Findings,
) -> dict[str, msgspec.Raw]:
    """By id. `known` are the record's incidents, and `changed` are about to replace some or join them.

    They are encoded a batch at a time, since a first start has the hours of every past incident.
    """
    since, now = findings.since, known | {each.id: each for each in changed}
    fresh = {each.id for each in changed if each.id not in known or start(each) < start(known[each.id])}
    lately = findings.newest - _RECOUNTED if since and findings.newest else None
    is_changed = {each.id for each in changed}

    def details(
        batch: Sequence[Incident], hours_from: datetime | None, clues_from: datetime | None
    ) -> _Details:
        hours = store.hourly(batch, hours_from)
        before = {name: record.detail(name) or IncidentDetail([], []) for name in hours if hours[name]}
        grown = [now[name] for name in before if name in is_changed and _has_grown(now[name], before[name])]
        clues = store.clues(grown, clues_from)
        for name, old in before.items():
            detail = IncidentDetail(
                _merged_hours([*old.hours, *hours[name]]),
                _merged_clues([*clues.get(name, []), *old.clues]),
                now[name].evidence.blocked if name in clues else old.blocked,
            )
            if detail != old:
                yield name, msgspec.Raw(msgspec.json.encode(detail))

    going_on = [each for each in now.values() if each.id not in fresh and _is_shown_since(each, since)]
    found = dict(details(going_on, since, lately)) if since else {}
    whole = [now[name] for name in fresh] + ([] if since else going_on)
    # Incidents of one period share their files.
    for batch in batched(sorted(whole, key=_period), _BATCH):
        found.update(details(batch, None, None))
    return found


def _period(incident: Incident) -> tuple[bool, datetime]:
    return incident.ended is None, start(incident)


def _is_shown_since(incident: Incident, since: datetime | None) -> bool:
    end = incident.ended or (incident.evidence.last_blocked.time if incident.state == "withdrawn" else None)
    return since is None or end is None or end + SHOWN_AFTER_THE_END >= since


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
