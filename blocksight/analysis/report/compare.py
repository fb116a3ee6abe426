"""What was newly blocked, and what was unblocked, from one day on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from blocksight.analysis.database import Counts, Database
from blocksight.analysis.report.blocks import Block, Blocks, Part, Scope, SiteKey, by_scope, unscoped
from blocksight.analysis.report.findings import Kind, SiteFinding
from blocksight.core.errors import InvalidInputError

# The last two arise only for one mechanism, when the censor changes its method.
Direction = Literal["newly_blocked", "unblocked", "now_blocked_this_way", "now_blocked_another_way"]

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
    untested_after: int
    compared: int
    """Sites with a decided measurement on both sides."""


class Shift(NamedTuple):
    change: Direction
    networks: list[str]
    blocked_throughout: list[str]
    began: datetime | None = None
    ended: datetime | None = None
    link: str | None = None


def compare(database: Database, day: date, findings: Sequence[SiteFinding], blocks: Blocks) -> DayComparison:
    """`day` itself counts as after, so that a block on the day of an election is new."""
    before = database.counts(["country", "site"], f"day < '{day}'")
    after = database.counts(["country", "site"], f"day >= '{day}'")
    if not (before and after):
        side = "on or after" if before else "before"
        raise InvalidInputError(f"nothing was measured {side} {day}, so there is nothing to compare")
    by_site = {(each.country, each.site): each for each in findings}
    shifts = find_shifts(database, day, blocks, every_scope=False)
    changes = [
        SiteChange(
            country=finding.country,
            site=finding.site,
            kind=finding.kind,
            mechanism=finding.mechanism,
            before=before.get(key, Counts()),
            after=after.get(key, Counts()),
            **shift._asdict(),
        )
        for key, finding in by_site.items()
        for shift in shifts.get((key, Scope()), ())
    ]
    changes.sort(key=lambda each: (each.kind == "app", each.country, each.change, each.site))
    repeated = {key for key, finding in by_site.items() if finding.evidence == "repeated"}
    early, late = ({key for key, counts in side.items() if counts.decided} for side in (before, after))
    return DayComparison(
        day, changes, len(repeated - early), len((repeated & early) - late), len(early & late)
    )


def find_shifts(
    database: Database, day: date, blocks: Blocks, *, every_scope: bool
) -> dict[tuple[SiteKey, Scope], list[Shift]]:
    start, end = (datetime.combine(each, time(), UTC) for each in (day, database.selection.until or date.max))
    on_both_sides = set(
        database.rows(f"""
            SELECT country, site, network FROM results SEMI JOIN parts USING (country, site)
            WHERE outcome IN ('blocked', 'ok') GROUP BY country, site, ROLLUP (network)
            HAVING min(day) < '{day}' AND max(day) >= '{day}'
        """)
    )
    found: dict[tuple[SiteKey, Scope], list[Shift]] = defaultdict(list)
    for site, own in blocks.items():
        for scope, chosen in (by_scope(own) if every_scope else {Scope(): unscoped(own)}).items():
            if (*site, scope.network) in on_both_sides:
                found[site, scope] = [shift for block in chosen for shift in _shifts(block, start, end)]
    return found | dict(_thin_shifts(database, day))


def _shifts(block: Block, start: datetime, end: datetime) -> Iterator[Shift]:
    incident = block.incident

    def first(part: Part) -> datetime:
        return (part.dates if part.dates.took_over else part.whole.evidence).first_blocked.time

    def lifted(part: Part) -> datetime:
        """A network that is seldom measured may see the end long after the others, or never."""
        return min(filter(None, (part.dates.ended, incident.ended, end)))

    def names(parts: Sequence[Part]) -> list[str]:
        return [part.whole.network for part in parts]

    standing = [each for each in block.parts if first(each) < start <= lifted(each)]
    throughout = names([each for each in standing if lifted(each) >= end])
    joined = [each for each in block.parts if start <= first(each) < end]
    switched = [each for each in joined if each.whole.evidence.first_blocked.time < start]
    joined = [each for each in joined if each not in switched]
    if standing or switched:
        # Or it only shows late what had begun before the day.
        joined = [
            each for each in joined if (clean := each.whole.evidence.last_clean) and clean.time >= start
        ]
    if not (incident.began or any(each.whole.began for each in joined)):
        joined = []
    arrivals: dict[Direction, list[Part]] = {"newly_blocked": joined, "now_blocked_this_way": switched}
    for change, parts in arrivals.items():
        if parts:
            seen = min((each.dates.first_blocked for each in parts), key=lambda each: each.time)
            over = max(map(lifted, parts))
            yield Shift(change, names(parts), throughout, seen.time, over if over < end else None, seen.link)
    freed = [each for each in standing if lifted(each) < end]
    if parts := [each for each in freed if each.dates.gave_way]:
        seen = max((each.dates.last_blocked for each in parts), key=lambda each: each.time)
        yield Shift("now_blocked_another_way", names(parts), throughout, None, seen.time, seen.link)
    if parts := [each for each in freed if not each.dates.gave_way]:
        earliest = min(parts, key=lifted)
        clean = (
            earliest.dates if earliest.dates.ended == lifted(earliest) else incident.evidence
        ).first_clean
        link = clean.link if clean else None
        yield Shift("unblocked", names(parts), throughout, block.dates().began, lifted(earliest), link)


def _thin_shifts(database: Database, day: date) -> Iterator[tuple[tuple[SiteKey, Scope], list[Shift]]]:
    """Findings without an incident, where all of one outcome came before all of the other in each series."""
    for country, site, network, mechanism, networks, newly_blocked in database.rows(f"""
        WITH changes AS (
            SELECT country, site, network::VARCHAR AS network, mechanism,
                list_sort(list(DISTINCT network::VARCHAR)),
                bool_and(coalesce(last_ok < first_blocked, true))
                    AND min(first_ok) < '{day}' AND min(first_blocked) >= '{day}' AS newly
            FROM blocked_series GROUP BY country, site, mechanism, ROLLUP (blocked_series.network)
            HAVING least(sum(ok), sum(blocked)) >= {_THIN_SUPPORT} AND (
                newly OR bool_and(coalesce(last_blocked < first_ok, true))
                    AND min(first_blocked) < '{day}' AND min(first_ok) >= '{day}'
            )
        )
        FROM changes WHERE hash(country, site, network, mechanism) IN (
            SELECT hash(country, site, network, mechanism) FROM grades
            WHERE evidence = 'repeated' AND decided_during IS NULL
        )
    """):
        shift = Shift("newly_blocked" if newly_blocked else "unblocked", networks, [])
        yield ((country, site), Scope(network, mechanism)), [shift]
