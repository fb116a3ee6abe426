"""Brings the record in line with what the detector finds now.

Late rows can move an incident's dates, and so the detector's ids. The record's ids never change.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from msgspec.structs import replace

from blocksight.analysis.incidents import Findings, Incident
from blocksight.analysis.incidents.incident import incident_id
from blocksight.analysis.incidents.wording import stands, start
from blocksight.analysis.watch.record import Record
from blocksight.analysis.watch.triage import ruling

# What it takes to raise a dismissed incident anew: runs on networks that were clean well after the dismissal.
_FRESH_RUNS, _FRESH_AFTER = 3, timedelta(hours=6)


def track(record: Record, known: dict[str, Incident], findings: Findings, kept_from: date) -> list[Incident]:
    """The incidents that differ from `known`, the record's. The results before `kept_from` have expired."""
    by_subject: dict[tuple[str, str, str], list[Incident]] = defaultdict(list)
    for incident in known.values():
        by_subject[_subject(incident)].append(incident)
    pairs = [
        (old, place)
        for place, found in enumerate(findings.incidents)
        for old in by_subject[_subject(found)]
        if _is_same(old, found) and not _is_outgrown(record, old, found)
    ]
    matches: dict[int, Incident] = {}
    matched = set()
    for old, place in sorted(
        pairs, key=lambda pair: _fit(pair[0], findings.incidents[pair[1]]), reverse=True
    ):
        if place not in matches and old.id not in matched:
            matches[place] = old
            matched.add(old.id)

    taken, now = set(record.revisions()), []
    waves = _wave_names(findings.incidents, matches)
    for place, found in enumerate(findings.incidents):
        if (match := matches.get(place)) is found:
            continue
        if match:
            incident = _updated(match, found, kept_from)
        else:
            incident = replace(found, id=incident_id(found.country, found.site, found.detected_at, taken))
            incident = incident if found.id in taken else found
        taken.add(incident.id)
        now.append(replace(incident, wave=(match and match.wave) or waves.get(found.wave)))
    # Late rows can also join two incidents. The one that gives way is not contradicted by that.
    joined = {old.id for old, _ in pairs}
    for old in known.values():
        if old.id not in matched and _was_judged(old, findings):
            now += _lost(old, old.id in joined or start(old).date() < kept_from)
    return [incident for incident in now if incident != known.get(incident.id)]


def _subject(incident: Incident) -> tuple[str, str, str]:
    return incident.country, incident.kind, incident.site


def _overlap(old: Incident, found: Incident) -> timedelta:
    return min(old.evidence.last_blocked.time, found.evidence.last_blocked.time) - max(
        start(old), start(found)
    )


def _is_same(old: Incident, found: Incident) -> bool:
    # With its clean days expired, a block that goes on seems to be there from the first measurement.
    goes_on = (
        old.ended is None and old.state != "withdrawn" and found.began is None and start(found) > start(old)
    )
    return goes_on or _overlap(old, found) >= timedelta(0)


def _fit(old: Incident, found: Incident) -> tuple[bool, bool, bool, timedelta]:
    shares_a_network = not set(old.networks).isdisjoint(found.networks)
    return shares_a_network, stands(old), (old.ended is None) == (found.ended is None), _overlap(old, found)


def _is_outgrown(record: Record, old: Incident, found: Incident) -> bool:
    """A dismissal covers the evidence that the person saw and more of the same, but no later block."""
    if old.triage != "dismissed" or not (decision := ruling(record, old.id)):
        return False
    fresh = [
        part.evidence
        for part in found.by_network
        if part.began and part.began > decision.seen_until + _FRESH_AFTER
        if part.evidence.last_clean and part.evidence.last_clean.time > decision.seen_until
    ]
    return sum(each.runs for each in fresh) >= _FRESH_RUNS


def _wave_names(found: Sequence[Incident], matches: dict[int, Incident]) -> dict[str | None, str]:
    """The record's name for each of the detector's waves."""
    names: dict[str | None, str] = {each.wave: each.wave for each in found if each.wave}
    for place, old in sorted(matches.items(), reverse=True):
        if old.wave and found[place].wave:
            names[found[place].wave] = old.wave
    return names


def _updated(old: Incident, found: Incident, kept_from: date) -> Incident:
    found = replace(found, id=old.id, detected_at=old.detected_at, triage=old.triage)
    if start(old).date() >= kept_from or start(found) <= start(old):
        return found
    # The results that showed its beginning have expired.
    if old.ended and found.ended:
        return old
    evidence = replace(
        found.evidence, last_clean=old.evidence.last_clean, first_blocked=old.evidence.first_blocked
    )
    return replace(found, began=old.began, evidence=evidence)


def _was_judged(old: Incident, findings: Findings) -> bool:
    return findings.since is None or old.end_detected_at is None or old.end_detected_at >= findings.since


def _lost(old: Incident, is_excused: bool) -> Iterator[Incident]:
    """It is no longer found. What only an older release ever found is not thereby contradicted."""
    if not is_excused and old.format_version > 1:
        yield replace(old, state="withdrawn")
    elif old.state == "ongoing":
        yield replace(old, state="stale")
