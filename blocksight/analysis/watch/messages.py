"""Puts events into words, as plain text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from blocksight.analysis.incidents import Incident, Sighting
from blocksight.analysis.watch.state import IncidentEvent
from blocksight.core.wording import count_of, some_of

MOST_SINGLE_MESSAGES = 3

_DETAILED, _NAMED = 10, 200
_LONGEST_NAME, _LONGEST_LINK = 253, 600
_CAUTION = "Check the measurements before you publish. They do not say who blocks."


class Alert(NamedTuple):
    title: str
    body: str
    events: Sequence[IncidentEvent]


def compose(events: Sequence[IncidentEvent]) -> Iterator[Alert]:
    """One summary of the past, and then a message for each event, or one digest for many."""
    if past := [event for event in events if event.kind == "existing"]:
        yield _digest("Summary of the past", past)
    news = [event for event in events if event.kind != "existing"]
    if len(news) > MOST_SINGLE_MESSAGES:
        yield _digest("Digest", news)
    else:
        yield from map(alert_for, news)


def alert_for(event: IncidentEvent) -> Alert:
    incident, evidence = event.incident, event.incident.evidence
    over = incident.ended is not None and event.kind != "began"
    tense = "is no longer" if over else "was" if incident.ended else "is"
    sightings = {
        "Last clean": evidence.last_clean,
        "First blocked": evidence.first_blocked,
        "Last blocked": evidence.last_blocked,
        "Clean again": evidence.first_clean,
    }
    title = f"{_name(incident.site)} {tense} blocked in {_name(incident.country)}"
    lines = [
        f"{title}.",
        f"When: {_period(incident)}",
        f"Where: {some_of([_name(network) for network in incident.networks])}",
        f"How: {_name(incident.mechanism) or 'unknown'}",
        f"Evidence: {_counts(incident)}, from {count_of(evidence.runs, 'run')}",
        *(
            f"{what}: {_minute(seen.time)} {link_of(seen)}".strip()
            for what, seen in sightings.items()
            if seen
        ),
        f"Incident {incident.id}. {_CAUTION}",
    ]
    return Alert(title, "\n".join(lines), [event])


def link_of(sighting: Sighting) -> str:
    return sighting.link if sighting.link and len(sighting.link) <= _LONGEST_LINK else ""


def _digest(heading: str, events: Sequence[IncidentEvent]) -> Alert:
    latest = {event.incident.id: event.incident for event in events}
    incidents = sorted(latest.values(), key=lambda each: (each.ended is not None, -each.evidence.blocked))
    states = Counter(map(_state, incidents))
    countries = some_of(sorted({_name(incident.country) for incident in incidents}))
    tally = ", ".join(f"{number:,} {state}" for state, number in states.items())
    title = f"{heading}: {count_of(len(incidents), 'incident')} in {countries} ({tally})"
    paragraphs = [f"{title}.", *map(_paragraph, incidents[:_DETAILED])]
    for state in states:
        names = [_place(each) for each in incidents[_DETAILED:_NAMED] if _state(each) == state]
        paragraphs += [f"Also {state}: {', '.join(names)}."] * bool(names)
    if len(incidents) > _NAMED:
        paragraphs.append(f"The report page lists the other {len(incidents) - _NAMED:,}.")
    return Alert(title, "\n\n".join([*paragraphs, _CAUTION]), events)


def _paragraph(incident: Incident) -> str:
    networks = some_of([_name(network) for network in incident.networks])
    return (
        f"{_place(incident)}, {_state(incident)}: {_name(incident.mechanism) or 'blocked'} on {networks}, "
        f"{_period(incident)}. {_counts(incident)}.\n{link_of(incident.evidence.first_blocked)}"
    ).strip()


def _state(incident: Incident) -> str:
    return "no longer measured" if incident.state == "stale" else incident.state


def _place(incident: Incident) -> str:
    return f"{_name(incident.site)} in {_name(incident.country)}"


def _period(incident: Incident) -> str:
    start = _minute(incident.evidence.first_blocked.time) + ("" if incident.began else " or earlier")
    return f"from {start} until it ended on {_minute(incident.ended)}" if incident.ended else f"since {start}"


def _counts(incident: Incident) -> str:
    evidence = incident.evidence
    return f"{evidence.blocked:,} of {count_of(evidence.blocked + evidence.ok, 'measurement')} blocked"


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _name(text: str) -> str:
    """Anyone can upload a measurement. What a chat could take for markup or a mention is percent-encoded."""
    return "".join(
        each if each.isalnum() or each == " " else quote(each, safe="") for each in text[:_LONGEST_NAME]
    )
