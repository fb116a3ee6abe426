"""A report as data: its table as CSV, and all of it as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from blocksight.analysis.database.counts import COUNT_COLUMNS, Counts
from blocksight.analysis.report.compare import DayComparison
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.findings import SiteFinding
from blocksight.analysis.report.provenance import credit
from blocksight.analysis.report.signatures import FINGERPRINT_COLUMNS, Signature, as_fingerprint
from blocksight.core.results.write import write_csv
from blocksight.core.tables.read import field_name

REPORT_FORMAT_VERSION = 1

# A spreadsheet cuts a cell at 32,767 characters.
_NAMES_IN_A_CELL = 100
_STAMP_COLUMNS = ("model_version", "fingerprints_version", "format_version")
_SPREAD_COLUMNS = ("networks_blocked", "networks_tested", "days_blocked", "days_tested")


class ReportTable(NamedTuple):
    header: list[str]
    rows: Iterable[tuple[object, ...]]


def main_table(report: Report) -> ReportTable:
    """The comparison or the groups if they were asked for, and else the findings."""
    overview = report.overview
    stamps = " ".join(overview.models), " ".join(overview.fingerprints), REPORT_FORMAT_VERSION
    if report.comparison:
        return _comparison_table(report.comparison, stamps)
    if report.by_signature:
        return _signatures_table(report.signatures.listed, stamps)
    if not report.keys:
        return _findings_table(report.findings, stamps)
    kind = ["kind"] if overview.apps and "site" in report.keys and "kind" not in report.keys else []
    rows = (
        (*map(_time, each.values), *each.counts.cells(), *stamps, *[each.kind] * len(kind))
        for each in report.groups
    )
    return ReportTable([*report.keys, *COUNT_COLUMNS, *_STAMP_COLUMNS, *kind], rows)


def _findings_table(findings: Iterable[SiteFinding], stamps: tuple[object, ...]) -> ReportTable:
    header = [
        "country",
        "site",
        "evidence",
        *COUNT_COLUMNS,
        *_SPREAD_COLUMNS,
        "first_blocked",
        "last_blocked",
    ]
    header += ["mechanisms", "changes", "reason", "explorer_url", *_STAMP_COLUMNS]
    header += ["kind", "category", "networks", "labelled", "began", "ended", "extent", "unproven"]
    header += ["blocked_during", "ok_during", "share_during", "share_during_low", "share_during_high"]
    rows = (
        (
            finding.country,
            finding.site,
            finding.evidence,
            *finding.counts.cells(),
            *(getattr(finding, name) for name in _SPREAD_COLUMNS),
            *(finding.first_blocked, finding.last_blocked),
            "; ".join(f"{name} {rows}" for name, rows in finding.mechanisms.items()),
            "; ".join(f"{each.network} {each.kind} {each.after}/{each.by}" for each in finding.changes),
            finding.reasons[0].text,
            finding.reasons[0].examples[0].link,
            *stamps,
            finding.kind,
            finding.category,
            "; ".join(finding.networks),
            finding.labelled,
            *_latest_dates(finding),
            finding.extent,
            finding.unproven,
            *_during_cells(finding.during),
        )
        for finding in findings
    )
    return ReportTable(header, rows)


def _during_cells(during: Counts | None) -> tuple[float | None, ...]:
    return (during.blocked, during.ok, *during.cells()[-3:]) if during else (None,) * 5


def _signatures_table(signatures: Iterable[Signature], stamps: tuple[object, ...]) -> ReportTable:
    header = ["country", "kind", "value", "status", "fingerprint", "measurements", "site_count"]
    header += ["network_count", "first_day", "last_day", "reason", "explorer_url", "sites", "networks"]
    rows = (
        (
            *(each.country, each.kind, each.value, each.status, each.fingerprint, each.measurements),
            *(len(each.sites), len(each.networks), each.first_day, each.last_day, each.reason, each.link),
            *("; ".join(names[:_NAMES_IN_A_CELL]) for names in (each.sites, each.networks)),
            *as_fingerprint(each),
            *stamps,
        )
        for each in signatures
    )
    return ReportTable([*header, *FINGERPRINT_COLUMNS, *_STAMP_COLUMNS], rows)


def _comparison_table(comparison: DayComparison, stamps: tuple[object, ...]) -> ReportTable:
    header = ["country", "site", "kind", "change", "networks", "blocked_throughout", "mechanism", "began"]
    header += ["ended", "blocked_before", "ok_before", "blocked_after", "ok_after", "explorer_url"]
    rows = (
        (
            *(each.country, each.site, each.kind, each.change),
            *("; ".join(each.networks), "; ".join(each.blocked_throughout), each.mechanism),
            *(_time(each.began), _time(each.ended)),
            *(each.before.blocked, each.before.ok, each.after.blocked, each.after.ok),
            *(each.link, comparison.day, *stamps),
        )
        for each in comparison.changes
    )
    return ReportTable([*header, "compared_day", *_STAMP_COLUMNS], rows)


def _latest_dates(finding: SiteFinding) -> tuple[object, ...]:
    return next(((_time(each.began), _time(each.ended)) for each in reversed(finding.periods)), (None, None))


def _time(value: object) -> object:
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else value


def export_csv(report: Report, path: Path) -> None:
    write_csv(*main_table(report), path)


def export_json(report: Report, path: Path) -> None:
    with path.open("wb") as stream:
        stream.writelines(_json_pieces(report))


def report_data(report: Report) -> dict[str, Any]:
    return msgspec.json.decode(b"".join(_json_pieces(report)), type=dict[str, Any])


def _json_pieces(report: Report) -> Iterator[bytes]:
    """One line an item, so that millions of groups need no memory and two reports can be compared."""
    parts = {
        "format_version": REPORT_FORMAT_VERSION,
        "blocksight_version": version("blocksight"),
        "credit": credit(report.overview),
        "provenance": {field_name(heading): text for heading, text in report.provenance},
        "overview": _record(report.overview),
        "events": iter(report.events),
        "dark_days": iter(report.dark_days),
        "findings": (_record(each) for each in report.findings if each.kind == "site"),
        "app_findings": (_record(each) for each in report.findings if each.kind == "app"),
        "incidents": iter(report.incidents),
        "signatures": iter(report.signatures.listed),
        "by": report.keys,
        "groups": (
            dict(zip(report.keys, each.values, strict=True))
            | ({"kind": each.kind} if each.kind else {})
            | _record(each.counts)
            for each in report.groups
        ),
        "comparison": _record(report.comparison),
    }
    for position, (name, value) in enumerate(parts.items()):
        yield f'{"," if position else "{"}\n"{name}": '.encode()
        if isinstance(value, Iterator):
            yield b"["
            yield from (
                (b",\n  " if number else b"\n  ") + msgspec.json.encode(item)
                for number, item in enumerate(value)
            )
            yield b"\n]"
        else:
            yield msgspec.json.encode(value)
    yield b"\n}\n"


def _record(value: Any) -> Any:
    """Counts come with their share and interval, under the names that the CSV gives them."""
    if isinstance(value, Counts):
        return dict(zip(COUNT_COLUMNS, value.cells(), strict=True))
    if isinstance(value, list):
        return [_record(each) for each in value]
    if is_dataclass(value):
        return {field.name: _record(getattr(value, field.name)) for field in fields(value)}
    return value
