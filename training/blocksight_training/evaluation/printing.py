"""Reports go to standard output; warnings and signs of life go to standard error."""

import json
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import msgspec
from rich.console import Console, RenderableType
from rich.table import Table

from blocksight_training.evaluation.text import plain

_PIPED_WIDTH = 160


def working(activity: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(activity) if sys.stderr.isatty() else nullcontext()


def print_report(report: msgspec.Struct, text: Iterable[RenderableType] | None, warnings: list[str]) -> None:
    """Print `text`, or the report as JSON if there is none. Warnings come last, where they are seen."""
    if text is None:
        print(json.dumps(msgspec.to_builtins(report), indent=2), flush=True)
    else:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH, highlight=False)
        for part in text:
            console.print(part, soft_wrap=not isinstance(part, Table))
    for warning in warnings:
        Console(stderr=True).print(plain(f"warning: {warning}", "yellow"), soft_wrap=True)
