"""Options of the commands that read results: `report`, `review` and `incidents`."""

import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def _selecting(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Which measurements")


ResultsArgument = Annotated[
    list[str],
    typer.Argument(metavar="RESULTS", help="What 'blocksight classify' wrote: files, folders or -."),
]
CountryOption = Annotated[list[str] | None, _selecting("CC", "A country, such as IR; repeatable.")]
AsnOption = Annotated[list[str] | None, _selecting("NUMBER", "A network, such as AS58224; repeatable.")]
DomainOption = Annotated[
    list[str] | None, _selecting("NAME", "A domain and its subdomains, or an app; repeatable.")
]
SinceOption = Annotated[str | None, _selecting("YYYY-MM-DD", "The first day, in UTC.")]
UntilOption = Annotated[str | None, _selecting("YYYY-MM-DD", "The first day left out.")]
LabelsOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Corrections, such as a filled sheet from 'blocksight review'; repeatable.",
    ),
]


def clean_up_on_sigterm() -> None:
    """Leave as on Ctrl-C, since the database's temporary folder can hold gigabytes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def command_line() -> str:
    return shlex.join(["blocksight", *sys.argv[1:]])
