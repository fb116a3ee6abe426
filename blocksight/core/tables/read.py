"""Reads a table with any separator, under any title rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple

import webencodings

from blocksight.core.errors import InvalidInputError
from blocksight.core.tables.cells import guard, unguard

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_MAX_HEADER_CHARACTERS = 10_000
_MAX_CELL_CHARACTERS = 1 << 27
_CHUNK_BYTES = 1 << 20


class Table(NamedTuple):
    names: list[str]
    delimiter: str
    rows: Iterator[tuple[str, dict[str, str]]]
    """Each row's place, such as `line 7`, and its cells by name. A short row lacks the last names."""


def text_lines(stream: BinaryIO) -> Iterator[str]:
    """Lines with their ends, decoded as a browser does: UTF-8, unless a byte-order mark says otherwise."""
    pieces, _ = webencodings.iter_decode(iter(partial(stream.read, _CHUNK_BYTES), b""), "utf-8")
    last = ""
    for piece in pieces:
        *whole, last = io.StringIO(last + piece, newline="").readlines()
        yield from whole
    yield last


def field_name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def read_table(
    lines: Iterable[str],
    is_header: Callable[[list[str]], bool],
    known: Collection[str],
    verbatim: Collection[str] = (),
) -> Table | None:
    """None if none of the first lines is the header. No name in `known` may head two columns.

    Cells in the columns `verbatim` keep their outer spaces, unless the header shows that cells are padded.
    """
    lines = iter(lines)
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        start = line[:_MAX_HEADER_CHARACTERS]
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
            names = [field_name(cell) for cell in cells]
            if is_header(names):
                if repeated := sorted(name for name in known if names.count(name) > 1):
                    raise InvalidInputError(f"line {number} has more than one column named {repeated[0]!r}")
                exact = () if f"{delimiter} " in start else verbatim
                return Table(names, delimiter, _rows(lines, number, delimiter, names, exact))
    return None


def _rows(
    lines: Iterator[str], header_line: int, delimiter: str, names: list[str], verbatim: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=not verbatim, strict=True)
    place = f"line {header_line + 1}"
    try:
        for row in reader:
            cells = [unguard(cell.strip()) for cell in row]
            if any(cells[len(names) :]):
                raise InvalidInputError(
                    f"{place} has more cells than the header; put values that hold {delimiter!r} in quotes"
                )
            if any(cells) and not _repeats_header(cells, names):
                fields = dict(zip(names, cells, strict=False))
                for name in fields.keys() & verbatim:
                    cell = row[names.index(name)]
                    fields[name] = cell[1:] if guard(cell[1:]) == cell else cell
                yield place, fields
            place = f"line {header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise InvalidInputError(f"{place}: a quotation mark is misplaced or never closed ({error})") from None


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    """As tables do that were joined end to end."""
    return len(cells) > 1 and all(field_name(cell) == name for cell, name in zip(cells, names, strict=False))
