"""Compares the incidents found now with those already told, and so finds the news.

Late rows and expired ones can move an incident's dates, so incidents are matched by site and period.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, timedelta

from msgspec.structs import replace

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident
from blocksight.analysis.incidents.find import incident_id
from blocksight.analysis.incidents.lifting import CLEAN_HOURS
from blocksight.analysis.watch.state import IncidentEvent, Ledger

_CLEAN_RUNS, _CLEAN_SHARE = 8, 0.8


def track(ledger: Ledger, found: Sequence[Incident], database: Database) -> list[IncidentEvent]:
    """Brings the ledger's incidents up to date. If it fails, the ledger is as it was."""
    told = dict(ledger.incidents)
    ids_by_site = defaultdict(list)
    for known in told.values():
        ids_by_site[known.country, known.site].append(known.id)
    events: list[IncidentEvent] = []
    shown = set()
    for incident in (replace(each, by_network=[]) for each in found):
        ids = ids_by_site[incident.country, incident.site]
        match = next((told[each] for each in reversed(ids) if _is_same(told[each], incident)), None)
        if match is None:
            if incident.id in told:
                fresh = incident_id(incident.country, incident.site, incident.detected_at, told)
                incident = replace(incident, id=fresh)
            ids.append(incident.id)
            events += _news_of(incident) if ledger.knows_the_past else [IncidentEvent("existing", incident)]
        elif match.ended:
            continue
        else:
            incident = _updated(match, incident)
            events += [IncidentEvent("ended", incident)] * bool(incident.ended)
        told[incident.id] = incident
        shown.add(incident.id)
    for known in [each for each in told.values() if not each.ended and each.id not in shown]:
        told[known.id] = incident = _without_evidence(known, database)
        events += [IncidentEvent("ended", incident)] * bool(incident.ended)
    ledger.incidents, ledger.knows_the_past = told, True
    return events


def _is_same(known: Incident, found: Incident) -> bool:
    if known.end_detected_at is None:
        return found.end_detected_at is None or found.end_detected_at >= known.detected_at
    first, last = found.evidence.first_blocked.time, found.evidence.last_blocked.time
    if found.end_detected_at is None:
        # People were told that it had ended, so a block that goes on after all is news.
        return last <= known.end_detected_at
    return first <= known.evidence.last_blocked.time and last >= known.evidence.first_blocked.time


def _news_of(incident: Incident) -> Iterator[IncidentEvent]:
    yield IncidentEvent("began", incident)
    if incident.ended:
        yield IncidentEvent("ended", incident)


def _updated(known: Incident, found: Incident) -> Incident:
    found = replace(found, id=known.id, detected_at=known.detected_at)
    if found.began or found.evidence.first_blocked.time <= known.evidence.first_blocked.time:
        return found
    # The results that showed its beginning have expired.
    first = known.evidence
    evidence = replace(found.evidence, last_clean=first.last_clean, first_blocked=first.first_blocked)
    return replace(found, began=known.began, evidence=evidence)


def _without_evidence(known: Incident, database: Database) -> Incident:
    """The stored results no longer show this block. It ends only once they show the site loading."""
    [(first, last, runs, share)] = database.rows(
        """
        SELECT min(time) FILTER (verdict = 'ok'), max(time), count(DISTINCT run),
            avg((verdict = 'ok')::INTEGER)
        FROM context
        WHERE country::VARCHAR = ? AND site::VARCHAR = ? AND list_contains(?, network::VARCHAR) AND time > ?
            AND verdict IN ('ok', 'blocked')
        """,
        [known.country, known.site, known.networks, known.evidence.last_blocked.time.replace(tzinfo=None)],
    )
    if runs < _CLEAN_RUNS or share < _CLEAN_SHARE or last - first < timedelta(hours=CLEAN_HOURS):
        return replace(known, state="ongoing" if runs else "stale")
    return replace(
        known, state="ended", ended=first.replace(tzinfo=UTC), end_detected_at=last.replace(tzinfo=UTC)
    )
