"""Keeps a CSV cell text in a spreadsheet, in a way that can be undone."""

import re

# The mark itself is guarded too, so that dropping one leading mark always gives back the original.
_NEEDS_GUARD = re.compile(r"['\t\r\n]|[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
GUARD = "'"


def guard(value: object) -> object:
    return GUARD + value if isinstance(value, str) and _NEEDS_GUARD.match(value) else value


def unguard(cell: str) -> str:
    return cell.removeprefix(GUARD)
