"""A report on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.events import Event
from blocksight.analysis.report.outline import Link, Note, Table, outline
from blocksight.core.terminal import plain

# By the first word of a grade or a change.
_STYLES = {
    "repeated": "bold red",
    "newly": "bold red",
    "sporadic": "yellow",
    "single": "yellow",
    "unblocked": "green",
}
_NUMBERS = {"blocked", "interval", "undecided", "days", "down", "unknown", "set aside", "before", "after"}
# The columns of the findings that a narrower terminal goes without.
_LEAST_WIDTH = {"mechanism": 72, "networks": 130, "days": 130, "when": 130}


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
    for piece in (*lines, *outline(report)):
        if isinstance(piece, Table):
            _print_table(piece, limit, console)
        elif isinstance(piece, Event):
            _print_event(piece, console)
        else:
            console.print(plain(piece, "dim" if isinstance(piece, Note) else ""))


def _print_event(event: Event, console: Console) -> None:
    console.print()
    console.print(plain(event.headline, "bold red"))
    facts = event.facts | (event.links if event.kind == "outage" else {})
    for line in filter(None, (*(f"{name}: {text}" for name, text in facts.items()), event.caution)):
        console.print(plain(f"  {line}"), soft_wrap=True)


def _print_table(table: Table, limit: int, console: Console) -> None:
    rows, total = table.top(limit)
    if not rows:
        return
    least_width = _LEAST_WIDTH if "evidence" in rows[0] else {}
    headings = [each for each in rows[0] if each != "example" and least_width.get(each, 0) <= console.width]
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0), collapse_padding=True)
    for heading in headings:
        title = "cc" if heading == "country" else heading
        grid.add_column(title, justify="right" if heading in _NUMBERS else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(_cell(heading, row[heading]) for heading in headings))
    console.print(grid)
    if len(rows) < total:
        console.print(f"{len(rows):,} of {total:,} rows shown; --limit 0 shows all.", style="dim")


def _cell(heading: str, cell: str | Link) -> Text:
    text = cell.text if isinstance(cell, Link) else cell
    is_marked = heading in ("evidence", "change")
    return plain(text, _STYLES.get(text.split()[0].rstrip(","), "dim") if is_marked else "")
