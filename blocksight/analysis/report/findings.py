"""Each site or app with a `blocked` result in a country, and how much that rests on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from blocksight.analysis.categories import Categories
from blocksight.analysis.database import Counts, Database
from blocksight.analysis.report.blocks import Block, Blocks, SiteKey, unscoped
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.core.result import Extent

Kind = Literal["site", "app"]

_REASONS, _LINKS_A_REASON = 4, 3


@dataclass
class ReasonExample:
    network: str
    time: datetime | None
    link: str | None


@dataclass
class CommonReason:
    text: str
    mechanism: str
    measurements: int
    examples: list[ReasonExample] = field(default_factory=list)


@dataclass(frozen=True, order=True)
class NetworkChange:
    """It happened after a measurement on the day `after`, and no later than one on the day `by`."""

    by: date
    after: date
    kind: Literal["began", "ended"]
    network: str


@dataclass(frozen=True)
class BlockPeriod:
    """One incident, on the selected networks."""

    incident: str
    began: datetime | None
    """None if the site was already blocked when it was first measured."""
    ended: datetime | None
    first_blocked: datetime
    mechanism: str


@dataclass(kw_only=True)
class SiteFinding:
    country: str
    site: str
    kind: Kind
    category: str | None
    evidence: str
    counts: Counts
    labelled: int
    """How many of its measurements have a label."""
    networks: list[str]
    """Those with a blocked measurement, the one with the most first."""
    networks_blocked: int
    networks_tested: int
    days_blocked: int
    days_tested: int
    first_blocked: date | None
    last_blocked: date | None
    mechanisms: dict[str, int]
    """The commonest first."""
    periods: list[BlockPeriod]
    changes: list[NetworkChange]
    reasons: list[CommonReason]
    during: Counts | None
    """On each network that blocks, from its first blocked measurement to its last. None if undated."""
    unproven: int
    """Failures with no control, or at a failing resolver, that `during` counts as blocked."""
    extent: Extent | None

    @property
    def rate(self) -> Counts:
        """The one that tables show. The clean days before a block would water it down."""
        return self.during or self.counts

    @property
    def mechanism(self) -> str:
        """That of its latest block, or else the commonest."""
        return self.periods[-1].mechanism if self.periods else next(iter(self.mechanisms), "")


class _Reach(NamedTuple):
    """Over a site's decided rows."""

    networks: list[str]
    networks_tested: int = 0
    days_blocked: int = 0
    days_tested: int = 0
    first_blocked: date | None = None
    last_blocked: date | None = None


def find(database: Database, blocks: Blocks, categories: Categories) -> list[SiteFinding]:
    """Sites and then apps, by country, with the best-supported first."""
    reaches, mechanisms, reasons = _reaches(database), _mechanisms(database), _reasons(database)
    counts = database.counts(["country", "site"])
    labelled = database.counts(["country", "site"], "labelled")
    findings = []
    for country, site, is_app, evidence, partial, blocked, decided, unproven in database.rows("""
        SELECT country, site, is_app, evidence, partial, blocked_during, decided_during, unproven
        FROM grades JOIN flagged USING (country, site)
        WHERE network IS NULL AND mechanism IS NULL AND evidence != 'dismissed'
    """):
        key = country, site
        reach, own = reaches.get(key, _Reach([])), unscoped(blocks.get(key, []))
        category = None if is_app else categories.of(country, site)
        findings.append(
            SiteFinding(
                country=country,
                site=site,
                kind="app" if is_app else "site",
                category=category.code if category else None,
                evidence=evidence,
                counts=counts[key],
                labelled=labelled.get(key, Counts()).measurements,
                networks=reach.networks,
                networks_blocked=len(reach.networks),
                networks_tested=reach.networks_tested,
                days_blocked=reach.days_blocked,
                days_tested=reach.days_tested,
                first_blocked=reach.first_blocked,
                last_blocked=reach.last_blocked,
                mechanisms=mechanisms[key],
                periods=[_period(block) for block in own],
                changes=sorted(change for block in own for change in _changes(block)),
                reasons=reasons[key],
                during=None if decided is None else Counts(blocked, decided - blocked),
                unproven=unproven,
                extent=("partial" if partial else "full") if counts[key].blocked else None,
            )
        )
    return sorted(findings, key=_rank)


def _period(block: Block) -> BlockPeriod:
    dates = block.dates()
    return BlockPeriod(block.incident.id, dates.began, dates.ended, dates.first_blocked.time, block.mechanism)


def _changes(block: Block) -> Iterator[NetworkChange]:
    for network, part in zip(block.networks, block.parts, strict=True):
        dates = part.dates
        if dates.began and dates.last_clean:
            yield NetworkChange(dates.began.date(), dates.last_clean.time.date(), "began", network)
        if dates.ended:
            yield NetworkChange(dates.ended.date(), dates.last_blocked.time.date(), "ended", network)


def _rank(finding: SiteFinding) -> tuple[bool, str, int, float, str]:
    _, at_least, _ = finding.rate.share() or (0, 0, 0)
    return finding.kind == "app", finding.country, EVIDENCE.index(finding.evidence), -at_least, finding.site


def _reaches(database: Database) -> dict[SiteKey, _Reach]:
    rows = database.rows("""
        WITH decided AS NOT MATERIALIZED (
            SELECT *, outcome = 'blocked' AS is_blocked
            FROM results SEMI JOIN flagged USING (country, site) WHERE outcome IN ('blocked', 'ok')
        ), networks AS (
            SELECT country, site, network, count_if(is_blocked) AS blocked FROM decided GROUP BY ALL
        ), days AS (
            SELECT country, site, day, if(bool_or(is_blocked), day, NULL) AS blocked_day
            FROM decided GROUP BY country, site, day
        )
        FROM (
            SELECT country, site,
                coalesce(list(network ORDER BY blocked DESC, network) FILTER (blocked > 0), []),
                count(*)
            FROM networks GROUP BY ALL
        ) JOIN (
            SELECT country, site, count(blocked_day), count(day), min(blocked_day), max(blocked_day)
            FROM days GROUP BY ALL
        ) USING (country, site)
    """)
    return {(country, site): _Reach(*reach) for country, site, *reach in rows}


def _mechanisms(database: Database) -> dict[SiteKey, dict[str, int]]:
    found: dict[SiteKey, dict[str, int]] = defaultdict(dict)
    for country, site, mechanism, rows in database.rows("""
        SELECT country, site, mechanism, count(*) AS n FROM results WHERE outcome = 'blocked'
        GROUP BY ALL ORDER BY n DESC, mechanism
    """):
        found[country, site][mechanism] = rows
    return found


def _reasons(database: Database) -> dict[SiteKey, list[CommonReason]]:
    """Each mechanism's commonest reason first, with the latest example from each of a few networks."""
    rows = database.rows(f"""
        WITH latest AS (
            SELECT country, site, mechanism, reason, network, count(*) AS n, max(time) AS latest,
                arg_max(id, (coalesce(epoch(time), 0)::HUGEINT << 64) + key) AS id
            FROM details JOIN (
                SELECT id, key, country, site, mechanism, network, time
                FROM results JOIN flagged USING (country, site)
                WHERE (verdict = 'blocked' OR unproven) AND outcome::VARCHAR = telling
            ) USING (id)
            GROUP BY ALL
        ), reasons AS (
            SELECT country, site, reason, mechanism, sum(n) AS n,
                max_by((network, latest, id), (coalesce(epoch(latest), 0), network), {_LINKS_A_REASON})
                    AS examples,
                row_number() OVER (PARTITION BY country, site, mechanism ORDER BY sum(n) DESC, reason)
                    AS place
            FROM latest GROUP BY country, site, mechanism, reason
        )
        SELECT * EXCLUDE (place) FROM reasons
        QUALIFY row_number() OVER (PARTITION BY country, site ORDER BY place, n DESC, mechanism) <= {_REASONS}
        ORDER BY place, n DESC, mechanism
    """)
    details = database.measurements(example[-1] for row in rows for example in row[-1])
    found: dict[SiteKey, list[CommonReason]] = defaultdict(list)
    for country, site, text, mechanism, measurements, latest in rows:
        examples = [
            ReasonExample(network, time and time.replace(tzinfo=UTC), details[row].link)
            for network, time, row in latest
        ]
        found[country, site].append(CommonReason(text, mechanism, measurements, examples))
    return found
