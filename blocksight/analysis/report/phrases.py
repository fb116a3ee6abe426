"""Words that the terminal and the Markdown report share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from blocksight.analysis.database import Counts
from blocksight.analysis.report.compare import DayComparison, SiteChange
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.findings import Kind, SiteFinding
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.groups import Group
from blocksight.core.wording import count_of

KINDS: tuple[Kind, ...] = ("site", "app")
NOTHING_BLOCKED = "No measurement shows blocking."
GRADE_NOTE = "Only 'repeated' is a finding; the rest are leads. No verdict says who blocks."
RATE_NOTE = "'blocked' is out of blocked + ok, with its 95% interval."


def spaced(name: str) -> str:
    return name.replace("_", " ")


def fraction(counts: Counts) -> str:
    return f"{counts.blocked:,}/{counts.decided:,}"


def interval(counts: Counts) -> str:
    share = counts.share()
    return f"{share[1] * 100:.0f}-{share[2]:.0%}" if share else ""


def minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""


def latest_period(finding: SiteFinding) -> str:
    if not finding.periods:
        return ""
    *earlier, latest = finding.periods
    dates = {"began": latest.began, "ended": latest.ended}
    words = ", ".join(f"{word} {moment:%Y-%m-%d}" for word, moment in dates.items() if moment)
    return (words or "from the start") + (f" (+{len(earlier)} earlier)" if earlier else "")


def tally(findings: Sequence[SiteFinding], kind: Kind) -> str:
    tiers = Counter(finding.evidence for finding in findings)
    words = ", ".join(f"{tiers[each]:,} {spaced(each)}" for each in EVIDENCE if tiers[each])
    return f"{count_of(len(findings), kind)} with a blocked result: {words}."


def unblocked_apps(report: Report) -> str:
    flagged = {(finding.country, finding.site) for finding in report.findings}
    apps = [
        f"{each.app} in {each.country} ({each.counts.ok:,} of {each.counts.measurements:,} ok)"
        for each in report.overview.apps
        if (each.country, each.app) not in flagged
    ]
    return f"Apps with no blocked result: {', '.join(apps)}." if apps else ""


def group_cells(report: Report, group: Group) -> list[str]:
    names = [
        report.overview.network(value) if key in ("network", "resolver") and value else str(value or "(none)")
        for key, value in zip(report.keys, group.values, strict=True)
    ]
    counts = group.counts
    others = (f"{number:,}" for number in (counts.down, counts.unknown, counts.connection_failing))
    return [*names, fraction(counts), interval(counts), *others]


def groups_of(groups: Iterable[Group], kind: Kind) -> Iterable[Group]:
    return (group for group in groups if (group.kind or "site") == kind)


def change_dates(change: SiteChange) -> str:
    dates = [
        f"{word} {minute(moment)}"
        for word, moment in (("began", change.began), ("ended", change.ended))
        if moment
    ]
    return ", ".join(dates) or "too few measurements to date"


def comparison_totals(comparison: DayComparison) -> str:
    kinds = Counter(change.change for change in comparison.changes)
    untested = comparison.untested_before
    return (
        f"From {comparison.day} on: {kinds['newly_blocked']:,} newly blocked, "
        f"{kinds['unblocked']:,} unblocked."
        + (
            f" Not compared: {count_of(untested, 'finding')} with no decided result before."
            if untested
            else ""
        )
    )
