"""Hands a run's results to the user: in a file, down a pipe, or on the terminal."""

import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from blocksight.bulk.display import print_table
from blocksight.bulk.run import Tally
from blocksight.bulk.selection import Selection
from blocksight.results.write import replacing, write_lines, writer_for
from blocksight.terminal import open_console
from blocksight_core.errors import InvalidInputError
from blocksight_transformer.files import Entry
from blocksight_transformer.files.reader import read_source
from blocksight_transformer.files.sources import STANDARD_INPUT, Source
from blocksight_transformer.result import Result

if TYPE_CHECKING:
    from blocksight.bulk.local import LocalEngine


class _NothingReadError(Exception):
    pass


def without_output(sources: list[Source], output: Path | None) -> list[Source]:
    """A folder may hold the output of this run or the last, which is not input."""
    try:
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
    except OSError:
        return sources

    def is_output(source: Source) -> bool:
        if source.path == STANDARD_INPUT or not os.path.isfile(source.path):
            return False
        if (same := os.path.samestat(os.stat(source.path), written)) and source.required:
            raise InvalidInputError(f"{source.name} is both an input and the output")
        return same

    return [source for source in sources if not is_output(source)]


def deliver(results: Generator[Result, None, None], output: Path | None, tally: Tally) -> None:
    with closing(results):
        if output is not None:
            write = writer_for(output)
            # A mistyped path must not replace earlier results with an empty file.
            with suppress(_NothingReadError), replacing(output) as scratch:
                write(results, scratch)
                if tally.damage and not tally.rows:
                    raise _NothingReadError
        elif sys.stdout.isatty():
            print_table(results, open_console())
        else:
            write_lines(results, sys.stdout.buffer)


def deliver_explanations(
    sources: Sequence[Source], engine: "LocalEngine", selection: Selection, tally: Tally
) -> None:
    from blocksight.explanation import explain_entries
    from blocksight.explanation_text import lay_out

    def entries() -> Iterator[Entry]:
        for source in sources:
            for item in read_source(source):
                if isinstance(item, Entry):
                    tally.rows += 1
                    yield item
                else:
                    tally.note(item)

    console = open_console()
    for explanation in explain_entries(entries(), engine, selection):
        tally.verdicts[explanation.result.verdict] += 1
        console.print(lay_out(explanation))
