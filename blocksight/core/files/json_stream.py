"""Reads an array of any length, or documents that span lines, one row at a time with ijson.

`ijson.items` would be one call, but it builds a row of any size (240 MB for 10 MB of `{},`), does not say
where a row lies, and loses every row after a NaN or a bad row. So ijson is fed here a line at a time.
"""

import re
from collections.abc import Generator, Iterator
from itertools import chain
from typing import Any

import ijson
import msgspec

from blocksight.core.files.entry import MAX_ROW_BYTES, BrokenStreamError, CutJsonError, Refused
from blocksight.core.files.layers import READ_BYTES, Layer
from blocksight.core.json_text import Repairer

# Keys, values and brackets. A row is held in memory here, at about 100 bytes each.
MAX_ROW_TOKENS = 1_000_000

NumberedRow = tuple[int, bytes | Refused]

_DEPTH_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_COMMA_ENDINGS = (b",\n", b",\r\n", b",\r")
_ROW_OPENING = re.compile(rb"[ \t]*\{")
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def stream_documents(text: Layer) -> Iterator[NumberedRow]:
    """Yield each document, or each element of an outer array, with the line that it starts on."""
    return _RowParser(text).rows()


class _RowParser:
    def __init__(self, text: Layer) -> None:
        self._file = text.buffered()
        self._line = self._row_line = 1
        self._position = self._row_position = self._last_token_at = 0
        self._row_opening = b""
        self._in_array = False
        self._restart()

    def rows(self) -> Iterator[NumberedRow]:
        lines = self._without_spare_commas(self._repaired_lines())
        for line in lines:
            while not (yield from self._feed(line)):
                line = self._next_row_start(line, lines)
                if self._depth:
                    yield self._row_line, Refused("The row is not valid JSON.")
                self._restart()
            self._line += line.endswith((b"\n", b"\r"))
        if self._depth or self._in_array:
            raise CutJsonError(self._line)

    def _restart(self) -> None:
        self._tokens = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._tokens, multiple_values=True)
        self._parser.send(b"[" if self._in_array else b" ")
        self._tokens.clear()
        self._row: list[tuple[str, Any]] = []
        self._depth = self._dropped_tokens = 0

    def _feed(self, line: bytes) -> Generator[NumberedRow, None, bool]:
        """Yield the rows that end on this line, and return whether the line was valid."""
        valid = True
        try:
            self._parser.send(line)
        except (ijson.JSONError, ValueError, ArithmeticError):
            valid = False
        depth, row = self._depth, self._row
        for token in self._tokens:
            if depth or self._starts_row(token[0], line):
                row.append(token)
                depth += _DEPTH_STEPS.get(token[0], 0)
                if not depth:
                    yield self._row_line, self._refusal() or _encode(row)
                    row.clear()
        if self._tokens:
            self._depth, self._last_token_at = depth, self._position
            self._tokens.clear()
        if self._refusal():
            self._dropped_tokens += len(row)
            row.clear()
        return valid

    def _starts_row(self, kind: str, line: bytes) -> bool:
        if kind == ("end_array" if self._in_array else "start_array"):
            self._in_array = not self._in_array
            return False
        if kind != "start_map" and not self._in_array:
            raise BrokenStreamError("text that is not JSON follows", f"line {self._line}")
        self._row_line, self._row_position, self._dropped_tokens = self._line, self._position, 0
        self._row_opening = found[0] if (found := _ROW_OPENING.match(line)) else b""
        return True

    def _refusal(self) -> Refused | None:
        if self._dropped_tokens + len(self._row) > MAX_ROW_TOKENS:
            return Refused(f"The row has more than {MAX_ROW_TOKENS:,} keys, values and brackets.")
        return Refused.too_large() if self._position - self._row_position > MAX_ROW_BYTES else None

    def _next_row_start(self, bad_line: bytes, lines: Iterator[bytes]) -> bytes:
        """Skip to the next line that opens as the last row did, with the same indent and a brace."""
        damage = BrokenStreamError("the JSON is corrupt", f"line {self._line}")
        for line in chain([bad_line], lines) if self._row_opening else ():
            if self._line > self._row_line and line.startswith(self._row_opening):
                return line
            if not self._depth:
                break  # No row is open, so skipped text would be lost without a word.
            self._line += line.endswith((b"\n", b"\r"))
            self._last_token_at = self._position
        raise damage

    def _repaired_lines(self) -> Iterator[bytes]:
        repairer, rest = Repairer(), bytearray()
        # ijson scans an unfinished string again at each feed, so the reads grow with the string.
        while data := self._file.read(READ_BYTES + (self._position - self._last_token_at) // 8):
            self._position += len(data)
            if self._position - self._last_token_at > MAX_ROW_BYTES:
                raise BrokenStreamError(
                    f"a row is larger than {MAX_ROW_BYTES >> 20} MiB", f"line {self._line}"
                )
            before, comma, after = data.rpartition(b",")  # No word or escape has a comma in it.
            if comma:
                yield from repairer.feed(rest + before).splitlines(keepends=True)
                rest.clear()
            rest += comma + after
        yield from repairer.feed(rest).splitlines(keepends=True)
        if not (self._depth or self._in_array):
            yield b"\n"  # Ends a last word, so that it is not passed over.

    def _without_spare_commas(self, lines: Iterator[bytes]) -> Iterator[bytes]:
        """Scripts end each row with a comma: the last of an array too, or with no array around the rows."""
        comma = False
        for line in lines:
            if comma and not line.isspace():
                if (self._depth or self._in_array) and not line.lstrip().startswith(b"]"):
                    yield b","
                comma = False
            if line.endswith(_COMMA_ENDINGS):
                comma, line = True, line.rpartition(b",")[0] + b"\n"
            yield line


def _encode(tokens: list[tuple[str, Any]]) -> bytes | Refused:
    builder = ijson.ObjectBuilder()
    for token in tokens:
        builder.event(*token)
    try:
        return _ENCODER.encode(builder.value)
    except RecursionError:
        return Refused("The JSON is nested too deeply.")
