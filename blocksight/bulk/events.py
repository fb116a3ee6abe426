"""What flows from the files to the output, in order, and a count of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Protocol

import msgspec

from blocksight.core.files.entry import Damage, Entry, Skipped
from blocksight.core.result import Result
from blocksight_transformer.observation import Row, Unreadable

IDENTITY_FIELDS = ("report_id", "input", "measurement_start_time", "probe_asn", "test_name")
"""What two copies of a measurement share. Not the uid, which only some copies have."""
identity = attrgetter(*IDENTITY_FIELDS)

_EXAMPLES = 3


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
    """Classifies in this machine's processes, on a cluster, or on a service."""

    stamp: str
    """Changes whenever `read` would give other events for the same file."""
    cores: int
    is_cluster: bool

    def read(self, sources: Iterable[Any], count: int, on_bytes: Callable[[int], object]) -> Iterator[Event]:
        """The costly stage, for `count` files. A `FileEnd` follows each file's events.

        Each is a `Source`, or for a cluster a `Download` too.
        """
        ...

    def finish(self, rows: Iterable[Row | Result]) -> Iterator[Result]: ...

    def close(self) -> None: ...


@dataclass
class RunStats:
    """Filled in as a run goes, for its progress bar and its summary."""

    total_bytes: int | None = 0
    total_files: int = 0
    done_bytes: int = 0
    files: int = 0
    resumed_files: int = 0
    kept_files: int = 0
    stored_files: int = 0
    rows: int = 0
    stored_rows: int = 0
    repeats: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    other_tests: int = 0
    unreadable: int = 0
    first_unreadable: list[BadRow] = field(default_factory=list)
    skipped: int = 0
    first_skipped: list[str] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)

    def expect(self, size: int | None) -> None:
        """One more file is to be read. A pipe has no size."""
        self.total_files += 1
        self.total_bytes = None if size is None or self.total_bytes is None else self.total_bytes + size

    def rows_among(self, events: Iterable[Event]) -> Iterator[Row | Result]:
        """Count one file's events, and pass on its rows."""
        for event in events:
            if isinstance(event, (BadRow, Damage, Skipped)):
                self.note(event)
            elif not isinstance(event, FileEnd):
                self.rows += 1
                yield event
        self.files += 1

    def advance(self, size: int) -> None:
        self.done_bytes += size

    def note(self, event: BadRow | Damage | Skipped) -> None:
        if isinstance(event, Damage):
            self.damage.append(event)
        elif isinstance(event, Skipped):
            self.skipped += 1
            self.first_skipped = [*self.first_skipped, event.source][:_EXAMPLES]
        elif event.other_test:
            self.other_tests += 1
        else:
            self.unreadable += 1
            self.first_unreadable = [*self.first_unreadable, event][:_EXAMPLES]
