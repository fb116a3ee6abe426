"""A report on the terminal."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from rich import box
from rich.console import Console
from rich.table import Table

from blocksight.analysis.report import phrases
from blocksight.analysis.report.compare import DayComparison
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.findings import Kind, SiteFinding
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.groups import Group
from blocksight.core.terminal import plain
from blocksight.core.wording import some_of

_EVIDENCE_STYLES = {"repeated": "bold red", "sporadic": "yellow", "single": "yellow"}
_CHANGE_STYLES = {"newly_blocked": "bold red", "unblocked": "green"}
_WIDE_COLUMNS, _NARROW_COLUMNS = 130, 72


def print_report(report: Report, limit: int, console: Console) -> None:
    """Each table shows `limit` rows, or all with 0."""
    overview, provenance = report.overview, dict(report.provenance)
    console.print(plain(overview.totals(), "bold"))
    lines = [
        f"Model {', '.join(overview.models) or 'none'}; "
        f"fingerprints {', '.join(overview.fingerprints) or 'none'}.",
        *(
            f"{name}: {provenance[name]}."
            for name in ("Filters", "Corrections", "Corrected")
            if provenance.get(name, "none") != "none"
        ),
        *overview.cautions,
    ]
    for line in lines:
        console.print(plain(line))
    _print_events(report, limit, console)
    if report.comparison:
        _print_comparison(report, report.comparison, limit, console)
    elif report.by_signature:
        _print_signatures(report, limit, console)
    elif report.keys:
        _print_groups(report, limit, console)
    else:
        _print_findings(report, limit, console)


def _print_events(report: Report, limit: int, console: Console) -> None:
    for event in report.events[: limit or None]:
        console.print()
        console.print(plain(event.headline, "bold red"))
        links = event.links if event.kind == "outage" else {}
        for line in (*(f"{name}: {text}" for name, text in (event.facts | links).items()), event.caution):
            if line:
                console.print(plain(f"  {line}"), soft_wrap=True)
    _print_rest(len(report.events), limit, "events", console)
    for gaps in report.dark_days[: limit or None]:
        console.print(plain(gaps.words(), "yellow"))
    _print_rest(len(report.dark_days), limit, "countries with such days", console)


def _print_signatures(report: Report, limit: int, console: Console) -> None:
    listed = report.signatures.listed
    table = _table(["cc", *phrases.SIGNATURE_COLUMNS[:3]], ["blocked"], phrases.SIGNATURE_COLUMNS[4:])
    for signature in listed[: limit or None]:
        table.add_row(*map(plain, (signature.country, *phrases.signature_cells(signature))))
    _print_table(table, len(listed), console)
    advice = (
        "-o FILE.csv saves them with examples. Delete the rows that you doubt, and --fingerprints reads it."
    )
    console.print(*phrases.signature_notes(report), *[advice] * bool(listed), sep="\n", style="dim")


def _print_findings(report: Report, limit: int, console: Console) -> None:
    for kind in phrases.KINDS:
        if findings := [finding for finding in report.findings if finding.kind == kind]:
            shown = sorted(findings, key=_weight)[: limit or None]
            _print_table(_findings_table(shown, kind, console.width), len(findings), console)
            console.print(phrases.tally(findings, kind))
    if apps := phrases.unblocked_apps(report):
        console.print(plain(apps))
    if report.findings:
        console.print(*phrases.notes(report), sep="\n", style="dim")
    else:
        console.print(phrases.nothing_blocked(report))


def _weight(finding: SiteFinding) -> tuple[int, bool]:
    """An allow-list has been told already, so its sites must not crowd out the others."""
    return EVIDENCE.index(finding.evidence), bool(finding.during and not finding.periods)


def _findings_table(findings: Sequence[SiteFinding], kind: Kind, width: int) -> Table:
    wide, roomy = width >= _WIDE_COLUMNS, width >= _NARROW_COLUMNS
    table = _table(
        ["cc", kind, "evidence"],
        ["blocked", "interval", "undecided", *["networks", "days"] * wide],
        ["mechanism"] * roomy + ["when"] * wide,
    )
    for finding in findings:
        counts, others = finding.counts, len(finding.mechanisms.keys() - {finding.mechanism})
        spread = [
            f"{finding.networks_blocked}/{finding.networks_tested}",
            f"{finding.days_blocked}/{finding.days_tested}",
        ]
        table.add_row(
            plain(finding.country),
            plain(finding.site),
            plain(phrases.evidence(finding), _EVIDENCE_STYLES.get(finding.evidence, "dim")),
            phrases.fraction(finding.rate),
            phrases.interval(finding.rate),
            f"{counts.measurements - counts.decided:,}",
            *spread * wide,
            *[plain(finding.mechanism + (f" +{others}" if others > 0 else ""))] * roomy,
            *[phrases.latest_period(finding)] * wide,
        )
    return table


def _print_groups(report: Report, limit: int, console: Console) -> None:
    totals: Counter[Kind] = Counter()
    in_time_order = {"hour", "day", "week"}.intersection(report.keys)

    def counting(kind: Kind) -> Iterator[Group]:
        for group in phrases.groups_of(report.groups, kind):
            totals[kind] += 1
            yield group

    def rank(group: Group) -> float:
        return 0 if in_time_order else -(group.counts.share() or (0, -1))[1]

    for kind in phrases.KINDS if report.overview.apps else ("site",):
        shown = heapq.nsmallest(limit, counting(kind), rank) if limit else sorted(counting(kind), key=rank)
        keys = [kind if key == "site" else key for key in report.keys]
        table = _table(keys, ["blocked", "interval", "down", "unknown", "set aside"])
        for group in shown:
            table.add_row(*map(plain, phrases.group_cells(report, group)))
        _print_table(table, totals[kind], console)
    console.print(phrases.RATE_NOTE, style="dim")


def _print_comparison(report: Report, comparison: DayComparison, limit: int, console: Console) -> None:
    for kind in phrases.KINDS:
        changes = [change for change in comparison.changes if change.kind == kind]
        table = _table(["cc", kind, "change"], ["before", "after"], ["networks", "when"])
        for change in islice(changes, limit or None):
            elsewhere = f"; still blocked on {some_of(change.blocked_throughout)}" * bool(
                change.blocked_throughout
            )
            table.add_row(
                plain(change.country),
                plain(change.site),
                plain(phrases.spaced(change.change), _CHANGE_STYLES[change.change]),
                phrases.fraction(change.before),
                phrases.fraction(change.after),
                plain(some_of(change.networks) + elsewhere),
                phrases.change_dates(change),
            )
        _print_table(table, len(changes), console)
    console.print(phrases.comparison_totals(report, comparison))
    console.print("'before' and 'after' are blocked out of blocked + ok, on all networks.", style="dim")


def _table(names: Sequence[str], numbers: Sequence[str], notes: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0), collapse_padding=True)
    for title in names:
        table.add_column(title, overflow="fold")
    for title in numbers:
        table.add_column(title, justify="right", overflow="fold")
    for title in notes:
        table.add_column(title, overflow="fold")
    return table


def _print_table(table: Table, total: int, console: Console) -> None:
    if table.row_count:
        console.print(table)
    _print_rest(total, table.row_count, "rows", console)


def _print_rest(total: int, shown: int, things: str, console: Console) -> None:
    if 0 < shown < total:
        console.print(f"{shown:,} of {total:,} {things} shown; --limit 0 shows all.", style="dim")
