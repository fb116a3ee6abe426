"""Shows measurements' text on a terminal as text, never as markup or escape sequences."""

import io

from rich.console import Console
from rich.text import Text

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


def plain(text: object, style: str = "") -> Text:
    return Text("" if text is None else printable(str(text)), style)


def open_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if isinstance(console.file, io.TextIOWrapper):
        console.file.reconfigure(errors="backslashreplace")  # A site's name may not fit the locale.
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    return console


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
