"""What a history store does: count each row once, in tallies by day, and sum runs of days."""

from collections.abc import Sequence
from typing import Protocol

from blocksight.core.errors import InvalidInputError, UnavailableError

FORMAT_VERSION = 1
RETENTION_SECONDS = 32 * 86_400
"""A day is dropped this long after a row of that day last arrived, however old the day itself is."""

HASH_BITS = 47
"""Identities and tally names are hashes of this size: one fits a Lua number, or an SQL key beside its day."""

# Plain tuples, since a batch makes hundreds. A day counts from 1970-01-01, in UTC.
RowCount = tuple[int, int, bool, list[int], int]
"""A row's day, its identity, whether it counts as blocked, the tallies that it adds to, and the identity
under which an earlier release would have stored it."""
Window = tuple[int, int, int]
"""A tally, a day, and how many days before that day to sum."""
Total = tuple[int, int]
"""Rows, and how many of them count as blocked."""


class HistoryError(UnavailableError):
    """The store cannot be used just now."""


class ForeignStoreError(InvalidInputError):
    """The store holds something that this release must not write to."""


class Store(Protocol):
    def exchange(self, entries: Sequence[RowCount], windows: Sequence[Window]) -> list[Total]:
        """Add each entry not seen before, whole or not at all, then sum each window. Thread-safe."""
        ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


def unknown_format(place: str, version: object) -> ForeignStoreError:
    return ForeignStoreError(
        f"the history in {place} has format {version}, and this release reads format {FORMAT_VERSION}: "
        "upgrade blocksight, or name another store"
    )
