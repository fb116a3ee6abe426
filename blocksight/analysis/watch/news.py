"""Turns changes in the record into events, and decides when an event is due for a message."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from blocksight.analysis.incidents import Incident, Silence
from blocksight.analysis.incidents.wording import stands
from blocksight.analysis.watch.record import Event, EventKind, Record

# A wave's sites are found over some hours, and so are their ends. Later ones wait this long for others.
_JOINING, _ENDING = timedelta(hours=1), timedelta(hours=6)
# A wave that has grown this many times is news at once.
_SURGE = 8


def add_events(
    record: Record, is_wanted: Callable[[Incident], bool], first: EventKind = "began", migrated: bool = False
) -> None:
    """Compares each changed incident with what people were last told, so no change is told twice or never.

    In a state that was just `migrated`, this release may see incidents that are long over. They are no news.
    """
    for incident in record.incidents(after=record.fact("told_revision", int, 0)):
        [(told, has_events)] = record.run(
            "SELECT told, id IN (SELECT incident_id FROM events) FROM incidents WHERE id = ?", incident.id
        )
        now = "retracted" if not stands(incident) else "ended" if incident.ended else "open"
        if (has_events or is_wanted(incident)) and not (migrated and told is None and incident.ended):
            for kind in _news(incident, told, first) if now != told else ():
                record.add_event(kind, incident)
        elif now == "open" and told is None:
            continue  # It may yet spread to a network that is wanted.
        if told or now != "retracted":
            record.run("UPDATE incidents SET told = ? WHERE id = ?", now, incident.id)
    record.set_fact("told_revision", record.revision())


def _news(incident: Incident, told: str | None, first: EventKind) -> Iterator[EventKind]:
    if not stands(incident):
        if told:
            yield "dismissed" if incident.triage == "dismissed" else "withdrawn"
    elif told is None:
        yield first
        if incident.ended and first == "began":
            yield "ended"
    else:
        yield "ended" if incident.ended and told == "open" else "reopened"


def add_silence_events(record: Record, stalled_since: datetime | None) -> None:
    """A silence everywhere is found by the detector, or shows in the input having stalled."""
    status, silences = record.status(), record.fact("silences", list[Silence], [])
    since = next((each.began for each in silences if each.ended is None), stalled_since)
    past = [each for each in silences if each.ended]
    told_until = record.fact("silences_told_until", datetime, None)
    if status.silent_since is None:
        for silence in past:  # It came and went between two rounds.
            if told_until and silence.began > told_until:
                record.add_event("silence", None, silence.began)
                record.add_event("resumed", None, silence.began)
    if bool(since) != bool(status.silent_since):
        record.add_event("silence" if since else "resumed", None, since or status.silent_since)
        status.silent_since = since
        record.set_fact("status", status)
    if told := [time for time in (told_until, *(each.ended for each in past)) if time]:
        record.set_fact("silences_told_until", max(told))
    elif status.knows_the_past:
        record.set_fact("silences_told_until", datetime.min.replace(tzinfo=UTC))


def schedule(record: Record, has_destinations: bool) -> None:
    """Makes new events due, except those that wait for the rest of their wave."""
    due: list[Event] = []
    waves: dict[tuple[str, str, str], list[Event]] = defaultdict(list)
    for event in record.events_where("stage = 'new' ORDER BY number"):
        if event.incident and event.incident.wave and event.kind in ("began", "ended"):
            waves[event.kind, event.incident.country, event.incident.wave].append(event)
        else:
            due.append(event)
    for (kind, country, wave), events in sorted(waves.items()):
        waits = [_waited(event, record.status().newest.get(country)) for event in events]
        if kind == "began":
            due += _joining(record, wave, events, waits)
        elif min(waits) >= _ENDING or all(each.ended for each in record.wave(wave)):
            due += events
    record.mark(due, "stage = 'due'" if has_destinations else "stage = 'done'")


def _joining(record: Record, wave: str, events: list[Event], waits: Sequence[timedelta]) -> list[Event]:
    """A wave gets one message at once. It gets one more only if it then doubles; else the page tells."""
    name = f"told_of_wave {wave}"
    messages, told = record.fact(name, tuple[int, int], (0, 0))
    size = len(record.wave(wave))
    if not messages and size > len(events):  # Its first sites were announced before it was seen as a wave.
        messages, told = 1, size - len(events)
    elif messages > 1 or size < 2 * told:
        record.mark(events, "stage = 'quiet'")
        return []
    if messages and max(waits) < _JOINING and size < _SURGE * told:
        return []
    record.set_fact(name, (messages + 1, size))
    return events


def _waited(event: Event, newest: datetime | None) -> timedelta:
    """By the measurements' clock, or by the wall clock if they have stopped."""
    assert event.incident
    found = event.incident.end_detected_at if event.kind == "ended" else event.incident.detected_at
    waited = datetime.now(UTC) - event.published_at
    return max(waited, newest - found) if newest and found else waited
