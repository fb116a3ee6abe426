"""What was newly blocked, and what was unblocked, from one day on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from blocksight.analysis.database import Counts, Database
from blocksight.analysis.incidents import Incident, NetworkBlock
from blocksight.analysis.report.findings import Kind, SiteFinding, selected_blocks
from blocksight.analysis.report.grade import SiteKey
from blocksight.core.errors import InvalidInputError

Direction = Literal["newly_blocked", "unblocked"]

# Measurements on either side of a change that is too thin for the incident detector.
_THIN_SUPPORT = 2


@dataclass(frozen=True, kw_only=True)
class SiteChange:
    country: str
    site: str
    kind: Kind
    change: Direction
    networks: list[str]
    blocked_throughout: list[str]
    """The networks that blocked it on both sides of the day."""
    mechanism: str
    began: datetime | None
    ended: datetime | None
    """With both None, there are too few measurements to date the change."""
    link: str | None
    """The first measurement that shows the change."""
    before: Counts
    after: Counts


@dataclass(frozen=True)
class DayComparison:
    day: date
    changes: list[SiteChange]
    untested_before: int
    """Sites that are blocked, but have no decided measurement from before the day."""


class _Shift(NamedTuple):
    change: Direction
    networks: list[str]
    blocked_throughout: list[str]
    began: datetime | None = None
    ended: datetime | None = None
    link: str | None = None


def compare(
    database: Database, day: date, findings: Sequence[SiteFinding], incidents: Sequence[Incident]
) -> DayComparison:
    """`day` itself counts as after, so that a block on the day of an election is new."""
    before = database.counts(["country", "site"], f"day < '{day}'")
    after = database.counts(["country", "site"], f"day >= '{day}'")
    if not (before and after):
        side = "on or after" if before else "before"
        raise InvalidInputError(f"nothing was measured {side} {day}, so there is nothing to compare")
    by_site = {(each.country, each.site): each for each in findings}
    start, end = (datetime.combine(each, time(), UTC) for each in (day, database.selection.until or date.max))
    shifts = [
        ((incident.country, incident.site), shift)
        for incident in incidents
        for shift in _shifts(incident, selected_blocks(incident, database.selection), start, end)
    ]
    repeated = {key for key, finding in by_site.items() if finding.evidence == "repeated"}
    undated = repeated - {(incident.country, incident.site) for incident in incidents}
    shifts += [(key, shift) for key, shift in _thin_shifts(database, day) if key in undated]
    changes = [
        SiteChange(
            country=finding.country,
            site=finding.site,
            kind=finding.kind,
            mechanism=next(iter(finding.mechanisms), ""),
            before=before.get(key, Counts()),
            after=after.get(key, Counts()),
            **shift._asdict(),
        )
        for key, shift in shifts
        if (finding := by_site.get(key)) and before.get(key, Counts()).decided
    ]
    changes.sort(key=lambda each: (each.kind == "app", each.country, each.change, each.site))
    return DayComparison(day, changes, sum(not before.get(key, Counts()).decided for key in repeated))


def _shifts(
    incident: Incident, blocks: list[NetworkBlock], start: datetime, end: datetime
) -> Iterator[_Shift]:
    def lifted(block: NetworkBlock) -> datetime:
        """A network that is seldom measured may see the end long after the others, or never."""
        return min(filter(None, (block.ended, incident.ended, end)))

    standing = [each for each in blocks if each.evidence.first_blocked.time < start <= lifted(each)]
    throughout = [each.network for each in standing if lifted(each) >= end]
    joined = [each for each in blocks if start <= each.evidence.first_blocked.time < end]
    if standing:
        # Or it only shows late what had begun before the day.
        joined = [each for each in joined if (clean := each.evidence.last_clean) and clean.time >= start]
    if joined and (incident.began or any(each.began for each in joined)):
        first = min((each.evidence.first_blocked for each in joined), key=lambda each: each.time)
        over = max(map(lifted, joined))
        networks = [each.network for each in joined]
        yield _Shift(
            "newly_blocked", networks, throughout, first.time, over if over < end else None, first.link
        )
    if freed := [each for each in standing if lifted(each) < end]:
        earliest = min(freed, key=lifted)
        clean = (
            earliest.evidence.first_clean
            if earliest.ended == lifted(earliest)
            else incident.evidence.first_clean
        )
        networks = [each.network for each in freed]
        yield _Shift(
            "unblocked", networks, throughout, incident.began, lifted(earliest), clean.link if clean else None
        )


def _thin_shifts(database: Database, day: date) -> Iterator[tuple[SiteKey, _Shift]]:
    """Sites where, on every network that blocked them, all of one outcome came before all of the other."""
    for country, site, networks, newly_blocked in database.rows(f"""
        WITH networks AS (
            SELECT country, site, network,
                count_if(outcome = 'ok') AS ok, count_if(outcome = 'blocked') AS blocked,
                min(time) FILTER (outcome = 'ok') AS first_ok, max(time) FILTER (outcome = 'ok') AS last_ok,
                min(time) FILTER (outcome = 'blocked') AS first_blocked,
                max(time) FILTER (outcome = 'blocked') AS last_blocked
            FROM results SEMI JOIN flagged USING (country, site)
            WHERE day IS NOT NULL AND NOT is_copy GROUP BY ALL HAVING blocked > 0
        )
        SELECT country, site, list(network ORDER BY network),
            bool_and(last_ok < first_blocked)
                AND min(first_ok) < '{day}' AND min(first_blocked) >= '{day}' AS newly
        FROM networks GROUP BY country, site
        HAVING least(sum(ok), sum(blocked)) >= {_THIN_SUPPORT} AND (
            newly OR bool_and(last_blocked < first_ok)
                AND min(first_blocked) < '{day}' AND min(first_ok) >= '{day}'
        )
    """):
        yield (country, site), _Shift("newly_blocked" if newly_blocked else "unblocked", networks, [])
