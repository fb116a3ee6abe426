"""Reports go to standard output; warnings and signs of life go to standard error."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress

import msgspec
from rich.console import RenderableType
from rich.table import Table

from blocksight.core.terminal import ReaderGoneError, open_console, plain


def working(activity: str) -> AbstractContextManager[object]:
    console = open_console(stderr=True)
    return console.status(activity) if console.is_terminal else nullcontext()


def print_report(report: msgspec.Struct, text: Iterable[RenderableType] | None, warnings: list[str]) -> None:
    """Print `text`, or the report as JSON if there is none. Warnings come last, where they are seen."""
    console = open_console()
    with suppress(ReaderGoneError):
        for part in [json.dumps(msgspec.to_builtins(report), indent=2)] if text is None else text:
            console.print(part, soft_wrap=not isinstance(part, Table))
    for warning in warnings:
        open_console(stderr=True).print(plain(f"warning: {warning}", "yellow"), soft_wrap=True)
