"""A run on the terminal: its table, progress bar and summary."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from blocksight.bulk.pieces import batched
from blocksight.bulk.run import Tally
from blocksight.terminal import VERDICT_STYLES, counted, plain
from blocksight_transformer.result import Result, Verdict

_PAGE_ROWS = 200
_WIDE_COLUMNS = 110


def print_table(results: Iterable[Result], console: Console) -> None:
    """A page at a time, with fixed widths, so that a long run shows its first rows at once."""
    wide = console.width >= _WIDE_COLUMNS
    for number, page in enumerate(batched(results, _PAGE_ROWS)):
        table = Table(box=None, show_header=number == 0, expand=True, pad_edge=False)
        for title, width in (("verdict", 7), ("p", 4), ("mechanism", 15), ("network", 11)):
            table.add_column(title, width=width, overflow="fold")
        if wide:
            table.add_column("time (UTC)", width=19, overflow="fold")
        table.add_column("input and reason", ratio=1, overflow="fold")
        for result in page:
            table.add_row(
                plain(result.verdict, VERDICT_STYLES[result.verdict]),
                "" if result.verdict == "error" else f"{result.probability:.2f}",
                plain(result.mechanism),
                plain(" ".join(filter(None, (result.probe_cc, result.probe_asn)))),
                *([plain(result.measurement_start_time)] if wide else []),
                Text("\n").join(filter(None, [plain(result.input), plain(result.reason, "dim")])),
            )
        console.print(table)


@contextmanager
def progress_bar(tally: Tally, console: Console, shown: bool) -> Iterator[None]:
    if not (shown and console.is_terminal):
        yield
        return
    columns = BarColumn(), DownloadColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    progress = Progress(*columns, console=console)
    task = progress.add_task("", total=None)

    def render() -> RenderableType:
        words = f"{counted(tally.rows, 'row')}, {tally.verdicts['blocked']:,} blocked"
        progress.update(task, total=tally.total_bytes, completed=tally.done_bytes, description=words)
        return progress.get_renderable()

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield


def print_summary(tally: Tally, seconds: float, console: Console) -> None:
    for line, style in _summary(tally, seconds):
        console.print(plain(line, style), soft_wrap=True)


def _summary(tally: Tally, seconds: float) -> Iterator[tuple[str, str]]:
    kept = tally.verdicts.total()
    rows = counted(tally.rows, "row")
    verdicts = ", ".join(f"{tally.verdicts[verdict]:,} {verdict}" for verdict in get_args(Verdict))
    selected = rows if kept == tally.rows else f"{kept:,} selected of {rows}"
    yield f"{selected} in {seconds:.1f} s: {verdicts}.", "bold"
    if tally.resumed_files:
        yield f"Resumed: {tally.resumed_files:,} of {counted(tally.files, 'file')} had been read before.", ""
    if tally.other_tests:
        yield f"{counted(tally.other_tests, 'row')} of other OONI tests.", ""
    if tally.unreadable:
        more = tally.unreadable > len(tally.first_unreadable)
        yield f"{counted(tally.unreadable, 'unreadable row')}{', starting with' if more else ''}:", ""
        yield from ((f"  {row.where}: {row.cause}", "") for row in tally.first_unreadable)
    if tally.skipped:
        names = ", ".join(tally.first_skipped) + (", ..." if tally.skipped > len(tally.first_skipped) else "")
        yield f"Skipped {counted(tally.skipped, 'file')} with no JSON: {names}", ""
    yield from ((f"blocksight: {damage}", "bold red") for damage in tally.damage)
