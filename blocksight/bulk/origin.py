"""Says what a run read, for the results file to carry into a report."""

import shlex
import sys
from collections.abc import Iterable
from importlib.metadata import version

import msgspec

from blocksight.bulk.archive.layout import tomorrow
from blocksight.core.results.read import ArchiveDays, Origin
from blocksight.core.results.write import Provenance
from blocksight.core.selection import Selection
from blocksight_transformer.reading import USUAL_TEST


def command_line(urls: Iterable[str | None]) -> str:
    """Results are published, so the command leaves out `urls`, which can hold passwords and private hosts."""
    arguments = sys.argv[1:]
    for url in sorted(filter(None, urls), key=len, reverse=True):
        arguments = [argument.replace(url, "URL") for argument in arguments]
    return shlex.join(["blocksight", *arguments])


def describe_run(paths: list[str], selection: Selection, command: str = "") -> Provenance:
    origin = Origin(command, version("blocksight"), paths)
    if not paths and selection.since:
        until = min(selection.until or tomorrow(), tomorrow())
        tests = sorted(selection.tests) or [USUAL_TEST]
        origin.archive = ArchiveDays(sorted(selection.countries) or ["all"], selection.since, until, tests)
    return {**msgspec.to_builtins(origin), "verdicts": sorted(selection.verdicts)}
