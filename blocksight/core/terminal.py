"""Shows measurements' text on a terminal as text, never as markup or escape sequences."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from rich.console import Console
from rich.text import Text

from blocksight.core.errors import InvalidInputError

VERDICT_STYLES = {
    "blocked": "bold red",
    "down": "yellow",
    "ok": "green",
    "unknown": "cyan",
    "error": "magenta",
}

_PIPE_COLUMNS = 160


def printable(text: str) -> str:
    """Spell out control, direction and other invisible characters."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def plain(text: object, style: str = "") -> Text:
    return Text("" if text is None else printable(str(text)), style)


class ReaderGoneError(Exception):
    """Standard output's reader has had enough, as `head` does. That is no failure."""


@contextmanager
def printing(stream: IO[Any], *, needed: bool = True) -> Iterator[None]:
    """Goes around the write alone, so that no other broken pipe is taken for the reader's."""
    try:
        yield
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # Or Python fails again as it flushes on its way out.
            os.dup2(nowhere.fileno(), stream.fileno())
        if needed and isinstance(error, BrokenPipeError):
            raise ReaderGoneError from None
        if needed:
            raise InvalidInputError(f"cannot write to standard output: {error.strerror}") from None


class _Console(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        with printing(self.file, needed=not self.stderr):
            super().print(*objects, **options)

    def render_str(self, text: str, **options: Any) -> Text:
        """Every bare string passes here, a table's cells too, so one that skips `plain` is still safe."""
        return super().render_str(printable_lines(text), **options)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def open_console(*, stderr: bool = False) -> Console:
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if isinstance(console.file, io.TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")  # A site's name may not fit the locale.
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    return console
