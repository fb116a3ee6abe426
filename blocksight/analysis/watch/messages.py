"""Puts events into messages, as plain text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from blocksight.analysis.incidents import Incident, Sighting, Silence, wording
from blocksight.analysis.watch.record import CORRECTIONS, Event, Record
from blocksight.core.errors import InvalidInputError
from blocksight.core.terminal import printable
from blocksight.core.wording import count_of, some_of

MOST_SINGLE_MESSAGES = 3

_DETAILED, _NAMED = 10, 200
_LONGEST_NAME, _LONGEST_LINK = 253, 600
_REASONS = {
    "withdrawn": "This incident is withdrawn: measurements or labels that came later contradict it.",
    "dismissed": "This incident is dismissed: a person checked it, and does not take it for a finding.",
}


class Alert(NamedTuple):
    title: str
    body: str
    events: Sequence[Event]

    @property
    def is_good_news(self) -> bool:
        return all(event.kind in ("ended", "resumed") for event in self.events)


def parse_public_url(url: str) -> str:
    if not (re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url, re.IGNORECASE) and url.isprintable()):
        raise InvalidInputError(
            "--public_url is an address such as https://example.org/desk, with no password, ? or #."
        )
    return url.rstrip("/")


def compose(events: Sequence[Event], record: Record) -> Iterator[Alert]:
    """The past is one summary, a wave is one message, and many events of one sort are one digest."""
    url = record.status().public_url
    sorts: dict[str, list[Event]] = defaultdict(list)
    waves: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        if event.incident is None:
            yield alert_for(event, url)
        elif event.incident.wave and event.kind in ("began", "ended"):
            waves[event.kind, event.incident.wave].append(event)
        else:
            sorts[_sort(event, event.incident)].append(event)
    if past := sorts.pop("Summary of the past", None):
        yield _digest("Summary of the past", past, url)
    # The largest events go first, and are never buried in a digest of blocks.
    yield from _singly_or_digested(
        "Outages and allow-lists", sorts.pop("Outages and allow-lists", []), record
    )
    for (kind, wave), own in sorted(waves.items()):
        blocks = record.wave(wave) if kind == "began" else _incidents(own)
        yield _wave(own, blocks, url) if len(blocks) > 1 else alert_for(own[0], url)._replace(events=own)
    for heading, own in sorted(sorts.items()):
        yield from _singly_or_digested(heading, own, record)


def alert_for(event: Event, public_url: str | None = None, notes: Sequence[str] = ()) -> Alert:
    """The title is the news as it was published. The rest is what the record says now."""
    if (incident := event.incident) is None:
        return _silence(event, public_url)
    title = _title(event, incident)
    retraction = event.kind if event.kind in CORRECTIONS else wording.state(incident)
    lines = [
        f"{title}.",
        _REASONS.get(retraction),
        *notes,
        *(f"{label}: {text}" for label, text in wording.facts(incident, _name).items()),
        *(
            f"{what}: {wording.minute(seen.time)} {_link(seen)}".strip()
            for what, seen in wording.sightings(incident).items()
        ),
        _ioda(incident),
        f"Page: {_page(incident, public_url)}",
        f"Incident {incident.id}. {wording.caution(incident)}",
    ]
    return Alert(title, "\n".join(filter(None, lines)), [event])


def describe_silence(silence: Silence) -> str:
    end = f" until {wording.minute(silence.ended)}" if silence.ended else ""
    return (
        f"Measurements stopped in every country from {wording.minute(silence.began)}{end}. "
        "That points to a fault at OONI or in the input, not to censorship."
    )


def _sort(event: Event, incident: Incident) -> str:
    if event.kind == "existing":
        return "Summary of the past"
    if event.kind in CORRECTIONS:
        return "Corrections"
    return "Digest" if incident.kind == "block" else "Outages and allow-lists"


def _singly_or_digested(heading: str, events: Sequence[Event], record: Record) -> Iterator[Alert]:
    url = record.status().public_url
    if len(events) > MOST_SINGLE_MESSAGES:
        yield _digest(heading, events, url)
        return
    for event in events:
        decisions = record.public_decisions(event.subject or "")
        notes = [
            printable(f"Note by {each.by}: {' '.join(each.note.split())}") for each in decisions if each.note
        ]
        yield alert_for(event, url, notes)


def _title(event: Event, incident: Incident) -> str:
    if event.kind in CORRECTIONS:
        return f"Correction: {wording.headline(replace(incident, state='withdrawn'), _name)}"
    if event.is_overtaken:
        return wording.headline(incident, _name)
    if event.kind != "ended":
        claim = wording.headline(replace(incident, state=event.state or incident.state), _name)
        return f"Reopened: {claim}" if event.kind == "reopened" else claim
    country = _name(incident.country)
    return {
        "block": f"{_name(incident.site)} is no longer blocked in {country}",
        "allowlist": f"Sites load again in {country}",
        "outage": f"Measurements arrive again from {country}",
    }[incident.kind]


def _silence(event: Event, url: str | None) -> Alert:
    assert event.since
    if event.kind == "resumed":
        title, text = (
            "The silence everywhere is over",
            f"It began on {wording.minute(event.since)}.",
        )
    else:
        title = "No measurements arrive from anywhere"
        text = (
            f"{describe_silence(Silence(event.since))} Until they return, no news does not mean no blocking."
        )
    return Alert(title, f"{title}.\n{text}" + f"\nPage: {url}/" * bool(url), [event])


def _wave(events: Sequence[Event], blocks: Sequence[Incident], url: str | None) -> Alert:
    title, more = wording.wave_headline(blocks, _name), "Sites that join it later are added to its page."
    if events[0].kind == "ended":
        sites = count_of(len(blocks), "site")
        title, more = f"{sites} of a wave are no longer blocked in {_name(blocks[0].country)}", ""
    first = min(blocks, key=wording.start)
    lines = [
        f"{title}.",
        f"Began: {wording.minute(wording.start(first))}",
        f"Where: {some_of(wording.networks(blocks, _name))}",
        f"Page: {url}/#q={first.wave}" if url else "",
        f"Wave {first.wave}. {more}".strip(),
    ]
    return Alert(title, _listing("\n".join(filter(None, lines)), blocks, url), events)


def _digest(heading: str, events: Sequence[Event], url: str | None) -> Alert:
    incidents = _incidents(events)
    countries = some_of(sorted({_name(incident.country) for incident in incidents}))
    states = Counter(map(wording.state, sorted(incidents, key=_rank)))
    tally = ", ".join(f"{number:,} {state}" for state, number in states.items())
    title = f"{heading}: {count_of(len(incidents), 'incident')} in {countries} ({tally})"
    return Alert(title, _listing(f"{title}.", incidents, url), events)


def _listing(opening: str, incidents: Sequence[Incident], url: str | None) -> str:
    ranked = sorted(incidents, key=_rank)
    paragraphs = [opening, *(_paragraph(incident, url) for incident in ranked[:_DETAILED])]
    if brief := ranked[_DETAILED:_NAMED]:
        paragraphs.append("\n".join(f"{_summary(each)} {_page(each, url)}" for each in brief))
    if len(ranked) > _NAMED:
        paragraphs.append(f"The page lists the other {len(ranked) - _NAMED:,}. {url or ''}".strip())
    return "\n\n".join([*paragraphs, *dict.fromkeys(map(wording.caution, ranked))])


def _rank(incident: Incident) -> tuple[bool, bool, int]:
    return incident.ended is not None, incident.kind == "block", -incident.evidence.blocked


def _incidents(events: Sequence[Event]) -> list[Incident]:
    return list({event.subject: event.incident for event in events if event.incident}.values())


def _paragraph(incident: Incident, url: str | None) -> str:
    facts = wording.facts(incident, _name)
    del facts["Where"]
    lines = [
        _summary(incident),
        " ".join(f"{label}: {text}." for label, text in facts.items()),
        _ioda(incident),
        _page(incident, url),
    ]
    return "\n".join(filter(None, lines))


def _summary(incident: Incident) -> str:
    claim, where = wording.headline(incident, _name), wording.where(incident, _name)
    return f"{claim} ({wording.state(incident)}), on {where}."


def _page(incident: Incident, url: str | None) -> str:
    """Without an address, the page's place in the state folder."""
    return f"{url}/" * bool(url) + wording.page_path(incident.id)


def _ioda(incident: Incident) -> str:
    return f"Compare with IODA: {incident.shortfall.link}" if incident.shortfall else ""


def _link(sighting: Sighting) -> str:
    return sighting.link if sighting.link and len(sighting.link) <= _LONGEST_LINK else ""


@lru_cache(4096)
def _name(text: str) -> str:
    """Anyone can upload a measurement. What a chat could take for markup or a mention is percent-encoded."""
    return "".join(each if each.isalnum() else quote(each, safe=" ,'&()") for each in text[:_LONGEST_NAME])
