"""A report as paragraphs and tables: what the terminal, the Markdown and the page without scripts show."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from blocksight.analysis.incidents import Sighting
from blocksight.analysis.report import phrases
from blocksight.analysis.report.blocks import Block, unscoped
from blocksight.analysis.report.compare import DayComparison, SiteChange
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.events import Event
from blocksight.analysis.report.findings import Kind, SiteFinding
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.groups import Group
from blocksight.analysis.report.signatures import Signature
from blocksight.core.wording import some_of

_KINDS: tuple[Kind, ...] = ("site", "app")


class Link(NamedTuple):
    text: str
    href: str | None


class Note(str):
    """Small print."""


Row = Mapping[str, str | Link]


@dataclass(frozen=True)
class Table:
    title: str
    items: Iterable[Any]
    row: Callable[[Any], Row]
    """An item's cells, by their headings."""
    rank: Callable[[Any], Any] = lambda _: 0
    """Where not all rows fit, the lowest come first."""

    def top(self, limit: int) -> tuple[list[Row], int]:
        """The best `limit` rows, or all with 0, and how many there are. There can be millions."""
        total = 0

        def counting() -> Iterator[Any]:
            nonlocal total
            for item in self.items:
                total += 1
                yield item

        best = heapq.nsmallest(limit, counting(), self.rank) if limit else sorted(counting(), key=self.rank)
        return [self.row(item) for item in best], total


Piece = str | Table | Event


def outline(report: Report) -> Iterator[Piece]:
    """What follows the totals. The largest events come first."""
    yield from report.events
    yield from (gaps.words() for gaps in report.dark_days)
    if report.comparison:
        yield from _comparison(report, report.comparison)
    elif report.by_signature:
        yield Table("Signatures", report.signatures.listed, _signature_row)
        yield from map(Note, phrases.signature_notes(report))
    elif report.keys:
        yield from (_groups(report, kind) for kind in (_KINDS if report.overview.apps else _KINDS[:1]))
        yield Note(phrases.RATE_NOTE)
    else:
        yield from _findings(report)


def _example(link: str | None) -> Link:
    return Link("Explorer" if link else "", link)


def _signature_row(signature: Signature) -> Row:
    return {
        "country": signature.country,
        **phrases.signature_cells(signature),
        "example": _example(signature.link),
    }


def _findings(report: Report) -> Iterator[Piece]:
    for kind in _KINDS:
        if findings := [finding for finding in report.findings if finding.kind == kind]:
            yield Table(f"{kind.title()}s with a blocked result", findings, _finding_row, _weight)
            yield phrases.tally(findings, kind)
    if apps := phrases.unblocked_apps(report):
        yield apps
    if not any(finding.evidence == "repeated" for finding in report.findings):
        yield phrases.nothing_blocked(report)
    if report.findings:
        yield from map(Note, phrases.notes(report))


def _weight(finding: SiteFinding) -> tuple[int, bool]:
    """An allow-list has been told already, so its sites must not crowd out the others."""
    return EVIDENCE.index(finding.evidence), bool(finding.during and not finding.periods)


def _finding_row(finding: SiteFinding) -> Row:
    others = len(finding.mechanisms.keys() - {finding.mechanism})
    return {
        "country": finding.country,
        finding.kind: finding.site,
        "evidence": phrases.evidence(finding),
        "blocked": phrases.fraction(finding.rate),
        "interval": phrases.interval(finding.rate),
        "undecided": f"{finding.counts.measurements - finding.counts.decided:,}",
        "networks": f"{finding.networks_blocked}/{finding.networks_tested}",
        "days": f"{finding.days_blocked}/{finding.days_tested}",
        "mechanism": finding.mechanism + f" +{others}" * bool(others),
        "when": phrases.latest_period(finding),
        "example": _example(finding.reasons[0].examples[0].link),
    }


def _groups(report: Report, kind: Kind) -> Table:
    keys = [kind if key == "site" else key for key in report.keys]
    spellings: dict[str, Callable[[Any], str]] = {"hour": phrases.minute}
    spellings |= dict.fromkeys(("network", "resolver"), report.overview.network)
    in_time_order = {"hour", "day", "week"}.intersection(keys)

    def row(group: Group) -> Row:
        counts, values = group.counts, zip(keys, group.values, strict=True)
        return {
            **{key: spellings.get(key, str)(value) if value else "(none)" for key, value in values},
            "blocked": phrases.fraction(counts),
            "interval": phrases.interval(counts),
            "down": f"{counts.down:,}",
            "unknown": f"{counts.unknown:,}",
            "set aside": f"{counts.connection_failing:,}",
        }

    def rank(group: Group) -> float:
        return 0 if in_time_order else -(group.counts.share() or (0, -1))[1]

    groups = (group for group in report.groups if (group.kind or "site") == kind)
    return Table(f"By {', '.join(keys)}", groups, row, rank)


def _comparison(report: Report, comparison: DayComparison) -> Iterator[Piece]:
    for kind in _KINDS:
        changes = [change for change in comparison.changes if change.kind == kind]
        yield Table(f"{kind.title()}s that changed", changes, _change_row)
    yield phrases.comparison_totals(report, comparison)
    yield Note("'before' and 'after' are blocked out of blocked + ok, on all networks.")


def _change_row(change: SiteChange) -> Row:
    elsewhere = some_of(change.blocked_throughout)
    return {
        "country": change.country,
        change.kind: change.site,
        "change": phrases.spaced(change.change),
        "before": phrases.fraction(change.before),
        "after": phrases.fraction(change.after),
        "on": some_of(change.networks) + f"; still blocked on {elsewhere}" * bool(elsewhere),
        "dates": Link(phrases.change_dates(change), change.link),
    }


def timeline(report: Report) -> Iterator[Table]:
    """On a terminal, `blocksight incidents` shows this."""

    def seen(sighting: Sighting | None) -> Link:
        return Link(phrases.minute(sighting.time), sighting.link) if sighting else Link("", None)

    def row(block: Block) -> Row:
        dates = block.dates()
        return {
            "country": block.incident.country,
            "name": block.incident.site,
            "state": block.state,
            "networks": some_of([report.overview.network(each) for each in block.networks]),
            "last clean": seen(dates.last_clean),
            "first blocked": seen(dates.first_blocked),
            "ended": Link(phrases.minute(dates.ended), seen(dates.first_clean).href),
        }

    for kind in _KINDS:
        sites = [(each.country, each.site) for each in report.findings if each.kind == kind]
        blocks = (block for site in sites for block in unscoped(report.blocks.get(site, ())))
        yield Table(f"When blocks of {kind}s began and ended", blocks, row)
