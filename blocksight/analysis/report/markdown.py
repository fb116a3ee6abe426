"""A report as Markdown, to paste into an article or a wiki."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from blocksight.analysis.incidents import Sighting
from blocksight.analysis.report import phrases
from blocksight.analysis.report.blocks import Block, unscoped
from blocksight.analysis.report.compare import DayComparison
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.export import REPORT_FORMAT_VERSION
from blocksight.analysis.report.findings import SiteFinding
from blocksight.analysis.report.provenance import credit
from blocksight.core.terminal import printable
from blocksight.core.wording import some_of

# An underscore inside a word is never emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_TITLES = {"site": "Sites", "app": "Apps"}


def export_markdown(report: Report, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    yield f"<!-- blocksight report, format_version {REPORT_FORMAT_VERSION} -->"
    yield "# Blocking in OONI's measurements" if report.overview.from_ooni else "# Signs of blocking"
    yield from _paragraphs(report.overview.totals(), *report.overview.cautions)
    yield from _events(report)
    if report.comparison:
        yield from _comparison(report, report.comparison)
    elif report.by_signature:
        yield from _signatures(report)
    elif report.keys:
        yield from _groups(report)
    else:
        yield from _findings(report)
    yield from ("", "## What went into this report", "")
    yield from (f"- **{heading}:** {_text(text)}" for heading, text in report.provenance)
    yield from _paragraphs(" ".join([*phrases.notes(report), "Times are in UTC."]), credit(report.overview))


def _events(report: Report) -> Iterator[str]:
    yield from _paragraphs(*(gaps.words() for gaps in report.dark_days))
    for event in report.events:
        yield from ("", f"## {_text(event.headline)}", "")
        yield from (f"- **{name}:** {_text(text)}" for name, text in event.facts.items())
        yield from (f"- {_link(name, link)}" for name, link in event.links.items())
        yield from _paragraphs(event.caution)


def _signatures(report: Report) -> Iterator[str]:
    rows = (
        [*map(_text, (each.country, *phrases.signature_cells(each))), _example(each.link)]
        for each in report.signatures.listed
    )
    yield from _section("Signatures", ["country", *phrases.SIGNATURE_COLUMNS, "example"], rows)
    yield from _paragraphs(*phrases.signature_notes(report))


def _findings(report: Report) -> Iterator[str]:
    for kind in phrases.KINDS:
        findings = [finding for finding in report.findings if finding.kind == kind]
        header = [
            "country",
            kind,
            "evidence",
            "blocked",
            "interval",
            "networks",
            "days",
            "mechanisms",
            "when",
            "example",
        ]
        yield from _section(f"{_TITLES[kind]} with a blocked result", header, map(_finding_cells, findings))
        yield from _paragraphs(phrases.tally(findings, kind) if findings else "")
    nothing = "" if report.findings else phrases.nothing_blocked(report)
    yield from _paragraphs(phrases.unblocked_apps(report), nothing)
    apps = {(each.country, each.app) for each in report.overview.apps}
    blocks = [block for site in report.blocks.values() for block in unscoped(site)]
    for kind in phrases.KINDS:
        header = ["country", kind, "state", "networks", "last clean", "first blocked", "ended"]
        rows = (
            _block_cells(report, block)
            for block in blocks
            if ((block.incident.country, block.incident.site) in apps) == (kind == "app")
        )
        yield from _section(f"When blocks of {kind}s began and ended", header, rows)


def _finding_cells(finding: SiteFinding) -> list[str]:
    cells = [
        finding.country,
        finding.site,
        phrases.evidence(finding),
        phrases.fraction(finding.rate),
        phrases.interval(finding.rate),
        f"{finding.networks_blocked} of {finding.networks_tested}",
        f"{finding.days_blocked} of {finding.days_tested}",
        ", ".join(dict.fromkeys([finding.mechanism, *finding.mechanisms])),
        phrases.latest_period(finding),
    ]
    return [*map(_text, cells), _example(finding.reasons[0].examples[0].link)]


def _example(link: str | None) -> str:
    return _link("Explorer", link) if link else ""


def _block_cells(report: Report, block: Block) -> list[str]:
    incident, dates = block.incident, block.dates()
    networks = some_of([report.overview.network(each) for each in block.networks])
    return [
        *map(_text, (incident.country, incident.site, block.state, networks)),
        *map(_sighting, (dates.last_clean, dates.first_blocked)),
        _link(phrases.minute(dates.ended), dates.first_clean.link if dates.first_clean else None),
    ]


def _groups(report: Report) -> Iterator[str]:
    for kind in phrases.KINDS if report.overview.apps else ("site",):
        keys = [kind if key == "site" else key for key in report.keys]
        header = [*keys, "blocked", "interval", "down", "unknown", "set aside"]
        rows = (
            map(_text, phrases.group_cells(report, each)) for each in phrases.groups_of(report.groups, kind)
        )
        yield from _section(f"By {', '.join(keys)}", header, rows)


def _comparison(report: Report, comparison: DayComparison) -> Iterator[str]:
    yield from _paragraphs(phrases.comparison_totals(report, comparison))
    for kind in phrases.KINDS:
        header = [
            "country",
            kind,
            "change",
            "blocked before",
            "blocked after",
            "networks",
            "blocked throughout on",
            "when",
        ]
        rows = (
            [
                *map(_text, (each.country, each.site, phrases.spaced(each.change))),
                *map(phrases.fraction, (each.before, each.after)),
                *(_text(", ".join(networks)) for networks in (each.networks, each.blocked_throughout)),
                _link(phrases.change_dates(each), each.link),
            ]
            for each in comparison.changes
            if each.kind == kind
        )
        yield from _section(f"{_TITLES[kind]} that changed", header, rows)


def _section(title: str, header: Sequence[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    """Nothing, if there are no rows."""
    rows = iter(rows)
    if (first := next(rows, None)) is not None:
        yield from ("", f"## {title}", "")
        yield from (
            f"| {' | '.join(cells)} |" for cells in chain([header, ["---"] * len(header), first], rows)
        )


def _paragraphs(*texts: str) -> Iterator[str]:
    for text in filter(None, texts):
        yield from ("", _text(text))


def _sighting(sighting: Sighting | None) -> str:
    return _link(phrases.minute(sighting.time), sighting.link) if sighting else ""


def _link(words: str, link: str | None) -> str:
    """Links are percent-encoded, so they hold no markup."""
    return f"[{words}]({link})" if link and words else words


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
