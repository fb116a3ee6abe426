"""What comes before any single site: outages, allow-lists, waves and days without measurements."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Literal

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident, wording
from blocksight.analysis.incidents.incident import Silence
from blocksight.core.results.read import Origin
from blocksight.core.selection import Selection
from blocksight.core.terminal import printable
from blocksight.core.wording import count_of, some_of

_DAY = timedelta(days=1)
_KINDS = ("silence", "outage", "allowlist", "wave")


@dataclass(frozen=True, kw_only=True)
class Event:
    id: str | None
    """The incident's or the wave's."""
    kind: Literal["silence", "outage", "allowlist", "wave"]
    country: str | None
    """None for a silence, which is about every country."""
    first: datetime
    last: datetime | None
    headline: str
    facts: dict[str, str]
    caution: str
    links: dict[str, str]


@dataclass(frozen=True)
class DarkDays:
    """The days of the report's period on which a country has no measurement."""

    country: str
    spans: list[tuple[date, date]]
    """Each one's first and last day."""

    def words(self) -> str:
        days = sum((last - first).days + 1 for first, last in self.spans)
        spans = [f"{first} to {last}" if first < last else str(first) for first, last in reversed(self.spans)]
        return (
            f"No measurement from {printable(self.country)} on {count_of(days, 'day')}, so nothing is known "
            f"about {'them' if days > 1 else 'it'}: {some_of(spans)}."
        )


def large_events(
    incidents: Sequence[Incident], silences: Sequence[Silence], selection: Selection
) -> list[Event]:
    """The gravest kind first, and within it the newest."""
    waves: dict[str, list[Incident]] = defaultdict(list)
    for incident in incidents:
        if incident.wave:
            waves[incident.wave].append(incident)
    events = [
        *(_silence(each) for each in silences if _overlaps(each.began, each.ended, selection)),
        *(_whole_place(each) for each in incidents if each.kind != "block"),
        *(_wave(name, blocks) for name, blocks in waves.items() if len(blocks) > 1),
    ]
    return sorted(events, key=lambda each: (_KINDS.index(each.kind), -each.first.timestamp(), each.country))


def _overlaps(first: datetime, last: datetime | None, selection: Selection) -> bool:
    return first.date() < (selection.until or date.max) and (
        last is None or last.date() >= (selection.since or date.min)
    )


def _silence(silence: Silence) -> Event:
    end = f" until {wording.minute(silence.ended)}" if silence.ended else " on"
    return Event(
        id=None,
        kind="silence",
        country=None,
        first=silence.began,
        last=silence.ended,
        headline="Measurements stopped arriving from every country",
        facts={"When": f"from {wording.minute(silence.began)}{end}"},
        caution="That is a fault at OONI or a gap in these results. A block in that time would not show.",
        links={},
    )


def _whole_place(incident: Incident) -> Event:
    links = {what: seen.link for what, seen in wording.sightings(incident).items() if seen.link}
    return Event(
        id=incident.id,
        kind="outage" if incident.kind == "outage" else "allowlist",
        country=incident.country,
        first=wording.start(incident),
        last=incident.ended or incident.evidence.last_blocked.time,
        headline=wording.headline(incident),
        facts=wording.facts(incident),
        caution=wording.caution(incident),
        links=({"Traffic at IODA": incident.shortfall.link} if incident.shortfall else {}) | links,
    )


def _wave(name: str, blocks: list[Incident]) -> Event:
    blocks = sorted(blocks, key=lambda each: (wording.start(each), each.site))
    first, last = wording.start(blocks[0]), wording.start(blocks[-1])
    facts = {
        "When": f"first seen from {wording.minute(first)} to {wording.minute(last)}",
        "Where": some_of(wording.networks(blocks)),
        "Sites": some_of([printable(site) for site in dict.fromkeys(each.site for each in blocks)]),
    }
    return Event(
        id=name,
        kind="wave",
        country=blocks[0].country,
        first=first,
        last=last,
        headline=wording.wave_headline(blocks),
        facts=facts,
        caution="",
        links={},
    )


def dark_days(database: Database, origins: Sequence[Origin]) -> list[DarkDays]:
    """A country's period runs to the last day that was asked for, so that a sudden end shows."""
    selection, found = database.selection, []
    archives = [each.archive for each in origins if each.archive]
    # A few rows that lie weeks from all others have a wrong clock, and must not stretch the period.
    for country, days in database.rows("""
        WITH days AS (
            SELECT country, day, count(*) AS rows,
                sum(rows) OVER (PARTITION BY country ORDER BY day) AS so_far,
                sum(rows) OVER (PARTITION BY country) AS total
            FROM context WHERE day IS NOT NULL AND outcome != 'error' GROUP BY country, day
            QUALIFY bool_or(bool_or(selected)) OVER (PARTITION BY country)
        )
        SELECT country, list(day) FROM days JOIN (
            SELECT country, min(day) - 14 AS earliest, max(day) + 14 AS latest FROM days
            WHERE so_far > total / 50 AND so_far - rows < total - total / 50 GROUP BY country
        ) USING (country)
        WHERE day BETWEEN earliest AND latest GROUP BY country ORDER BY country
    """):
        asked = {each.until for each in archives if each.until and {country, "all"} & set(each.countries)}
        start = max(selection.since or date.min, min(days))
        # Today's measurements may still be on their way.
        end = min(selection.until or max([*asked, max(days)]), datetime.now(UTC).date())
        edges = pairwise([start - _DAY, *sorted(day for day in days if start <= day < end), end])
        if spans := [(before + _DAY, after - _DAY) for before, after in edges if after - before > _DAY]:
            found.append(DarkDays(country, spans))
    return found
