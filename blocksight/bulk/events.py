"""What flows from the files to the output, in order."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import msgspec

from blocksight.core.files.entry import Damage, Entry, Skipped
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight_transformer.observation import Row, Unreadable


class BadRow(msgspec.Struct, frozen=True, gc=False):
    """Where an `error` row lies. The row itself follows."""

    where: str
    cause: str
    other_test: bool

    @classmethod
    def of(cls, entry: Entry, row: Unreadable) -> "BadRow":
        return cls(f"{entry.source}: {entry.place}", row.cause, row.other_test)


class FileEnd(msgspec.Struct, frozen=True, gc=False):
    pass


Event = Row | Result | BadRow | Damage | Skipped | FileEnd


class Engine(Protocol):
    """Classifies in this machine's processes, or on a service."""

    stamp: str
    """Changes whenever `read` would give other events for the same file."""

    def read(
        self, sources: Iterable[Source], count: int, on_bytes: Callable[[int], object]
    ) -> Iterator[Event]:
        """The costly stage, for `count` files. A `FileEnd` follows each file's events."""
        ...

    def finish(self, rows: Iterable[Row | Result]) -> Iterator[Result]: ...

    def close(self) -> None: ...
