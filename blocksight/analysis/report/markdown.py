"""A report as Markdown, to paste into an article or a wiki."""

import re
from collections.abc import Iterator
from pathlib import Path

from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.events import Event
from blocksight.analysis.report.export import REPORT_FORMAT_VERSION
from blocksight.analysis.report.outline import Link, Piece, Table, outline, timeline
from blocksight.analysis.report.provenance import credit
from blocksight.core.terminal import printable

# An underscore inside a word is never emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def export_markdown(report: Report, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    overview = report.overview
    yield f"<!-- blocksight report, format_version {REPORT_FORMAT_VERSION} -->"
    yield "# Blocking in OONI's measurements" if overview.from_ooni else "# Signs of blocking"
    dates = () if report.keys or report.comparison else timeline(report)
    for piece in (overview.totals(), *overview.cautions, *outline(report), *dates):
        yield from _piece(piece)
    yield from ("", "## What went into this report", "")
    yield from (f"- **{heading}:** {_text(text)}" for heading, text in report.provenance)
    yield from _piece(f"Times are in UTC. {credit(overview)}")


def _piece(piece: Piece) -> Iterator[str]:
    if isinstance(piece, Table):
        for number, row in enumerate(map(piece.row, piece.items)):
            if not number:
                yield from ("", f"## {piece.title}", "", f"| {' | '.join(row)} |", "|" + " --- |" * len(row))
            yield f"| {' | '.join(map(_cell, row.values()))} |"
    elif isinstance(piece, Event):
        yield from ("", f"## {_text(piece.headline)}", "")
        yield from (f"- **{name}:** {_text(text)}" for name, text in piece.facts.items())
        yield from (f"- {_cell(Link(*link))}" for link in piece.links.items())
        yield from _piece(piece.caution)
    elif piece:
        yield from ("", _text(piece))


def _cell(cell: str | Link) -> str:
    """Links are percent-encoded, so they hold no markup."""
    text, href = cell if isinstance(cell, Link) else (cell, None)
    return f"[{_text(text)}]({href})" if text and href else _text(text)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
