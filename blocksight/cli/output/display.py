"""A run on the terminal: its table, progress bar and summary."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import get_args

from rich.console import Console, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from blocksight.bulk.estimate import LINK_BITS_A_SECOND, Estimate
from blocksight.bulk.events import RunStats
from blocksight.core.batches import batched
from blocksight.core.errors import BlocksightError
from blocksight.core.result import Result, Verdict
from blocksight.core.terminal import VERDICT_STYLES, ReaderGoneError, plain
from blocksight.core.wording import count_of

_PAGE_ROWS = 200
_WIDE_COLUMNS = 110
_LOG_SECONDS = 30


def print_table(results: Iterable[Result], console: Console) -> None:
    """A page at a time, with fixed widths, so that a long run shows its first rows at once."""
    lay_out = _columns if console.width >= _WIDE_COLUMNS else _stacked
    for number, page in enumerate(batched(results, _PAGE_ROWS)):
        table = Table(box=None, show_header=number == 0, expand=True, pad_edge=False)
        table.add_column("verdict", width=7)
        lay_out(table, page)
        console.print(table)


def _columns(table: Table, results: Iterable[Result]) -> None:
    for title, width in (("p", 4), ("mechanism", 15), ("network", 11), ("time (UTC)", 19)):
        table.add_column(title, width=width, overflow="fold")
    table.add_column("input and reason", ratio=1, overflow="fold")
    for result in results:
        table.add_row(
            plain(result.verdict, VERDICT_STYLES[result.verdict]),
            *_facts(result),
            plain(result.measurement_start_time),
            _above_reason(plain(result.input or result.domain), result),
        )


def _stacked(table: Table, results: Iterable[Result]) -> None:
    table.add_column("probability, mechanism, network, input and reason", ratio=1, overflow="fold")
    for result in results:
        heading = Text("  ").join(filter(None, [*_facts(result), plain(result.input or result.domain)]))
        table.add_row(plain(result.verdict, VERDICT_STYLES[result.verdict]), _above_reason(heading, result))


def _facts(result: Result) -> list[Text]:
    probability = "" if result.verdict == "error" else f"{result.probability:.2f}"
    network = " ".join(filter(None, (result.probe_cc, result.probe_asn)))
    return [plain(probability), plain(result.mechanism), plain(network)]


def _above_reason(heading: Text, result: Result) -> Text:
    return Text("\n").join(filter(None, [heading, plain(result.reason, "dim")]))


@contextmanager
def progress_bar(stats: RunStats, console: Console, shown: bool) -> Iterator[None]:
    if not console.is_terminal or not shown:
        with _progress_lines(stats, console) if shown else nullcontext():
            yield
        return
    columns = BarColumn(), DownloadColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    progress = Progress(*columns, console=console)
    task = progress.add_task("", total=None)

    def render() -> RenderableType:
        total = stats.total_bytes or None
        progress.update(task, total=total, completed=stats.done_bytes, description=_so_far(stats))
        return progress.get_renderable()

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield


@contextmanager
def _progress_lines(stats: RunStats, console: Console) -> Iterator[None]:
    """For the log of a batch job."""
    ended = threading.Event()

    def report() -> None:
        with suppress(BlocksightError, ReaderGoneError):
            while not ended.wait(_LOG_SECONDS):
                console.print(plain(f"{_so_far(stats)}, {decimal(stats.done_bytes)} read"), soft_wrap=True)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _so_far(stats: RunStats) -> str:
    files = f"{stats.files:,} of {count_of(stats.total_files, 'file')}"
    return f"{files}, {count_of(stats.rows, 'row')}, {stats.verdicts['blocked']:,} blocked"


def describe_estimate(found: Estimate, cores: int, stored_files: int) -> Iterator[str]:
    yield f"{count_of(found.files, 'file')} to read, {decimal(found.bytes)} ({found.bytes:,} bytes)."
    if stored_files:
        yield f"The dataset has {count_of(stored_files, 'other file')} already."
    if found.pipes:
        yield f"The size of {count_of(found.pipes, 'file')} is not known: missing, or a pipe."
    yield f"Estimated time: {_duration(found.work_seconds)} on {count_of(max(cores, 1), 'core')}."
    if found.download_seconds:
        link = f"{LINK_BITS_A_SECOND / 1e6:.0f} Mbit/s"
        yield f"Downloading goes on meanwhile, and takes {_duration(found.download_seconds)} at {link}."


def _duration(seconds: float) -> str:
    unit, length = next(
        (each for each in (("day", 86_400), ("hour", 3600), ("minute", 60)) if seconds >= 2 * each[1]),
        ("second", 1),
    )
    return f"about {count_of(max(round(seconds / length), 1), unit)}"


def print_summary(stats: RunStats, seconds: float, console: Console) -> None:
    for line, style in _summary(stats, seconds):
        console.print(plain(line, style), soft_wrap=True)


def print_damage(stats: RunStats, console: Console) -> None:
    for damage in stats.damage:
        console.print(plain(f"blocksight: {damage}", "bold red"), soft_wrap=True)


def _summary(stats: RunStats, seconds: float) -> Iterator[tuple[str, str]]:
    kept = stats.verdicts.total()
    rows = count_of(stats.rows, "row")
    verdicts = ", ".join(f"{stats.verdicts[verdict]:,} {verdict}" for verdict in get_args(Verdict))
    selected = rows if kept == stats.rows else f"{kept:,} selected of {rows}"
    yield f"{selected} in {seconds:.1f} s: {verdicts}.", "bold"
    if stats.resumed_files:
        yield f"Resumed: {stats.resumed_files:,} of {count_of(stats.files, 'file')} had been read before.", ""
    if stats.stored_files:
        yield f"Not read again: {count_of(stats.stored_files, 'file')} that the dataset has.", ""
    if stats.stored_rows:
        yield f"Not added again: {count_of(stats.stored_rows, 'row')} that the dataset has.", ""
    if stats.kept_files:
        yield (
            f"{stats.kept_files:,} of {count_of(stats.files, 'file')} had been kept, and needed no download.",
            "",
        )
    if stats.repeats:
        yield f"Left out {count_of(stats.repeats, 'row')} that the archive holds twice.", ""
    if stats.other_tests:
        yield f"{count_of(stats.other_tests, 'row')} of other OONI tests.", ""
    if stats.unreadable:
        more = stats.unreadable > len(stats.first_unreadable)
        yield f"{count_of(stats.unreadable, 'unreadable row')}{', starting with' if more else ''}:", ""
        yield from ((f"  {row.where}: {row.cause}", "") for row in stats.first_unreadable)
    if stats.skipped:
        names = ", ".join(stats.first_skipped) + (", ..." if stats.skipped > len(stats.first_skipped) else "")
        yield f"Skipped {count_of(stats.skipped, 'file')} with no JSON: {names}", ""
