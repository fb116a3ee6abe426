"""One run: events in, selected results out, and a count of all that happened on the way."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from blocksight.bulk.events import BadRow, Engine, Event, FileEnd
from blocksight.core.files.entry import Damage, Skipped
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight.core.selection import Selection
from blocksight_transformer.observation import Row

_EXAMPLES = 3


@dataclass
class RunStats:
    """Filled in as a run goes, for its progress bar and its summary."""

    total_bytes: int | None = None
    done_bytes: int = 0
    files: int = 0
    resumed_files: int = 0
    kept_files: int = 0
    rows: int = 0
    repeats: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    other_tests: int = 0
    unreadable: int = 0
    first_unreadable: list[BadRow] = field(default_factory=list)
    skipped: int = 0
    first_skipped: list[str] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)

    def advance(self, size: int) -> None:
        self.done_bytes += size

    def note(self, event: BadRow | Damage | Skipped | FileEnd) -> None:
        if isinstance(event, FileEnd):
            self.files += 1
        elif isinstance(event, Damage):
            self.damage.append(event)
        elif isinstance(event, Skipped):
            self.skipped += 1
            self.first_skipped = [*self.first_skipped, event.source][:_EXAMPLES]
        elif event.other_test:
            self.other_tests += 1
        else:
            self.unreadable += 1
            self.first_unreadable = [*self.first_unreadable, event][:_EXAMPLES]


def classify_sources(
    sources: Sequence[Source], engine: Engine, selection: Selection, stats: RunStats
) -> Generator[Result, None, None]:
    """The selected results of some files, in order. An engine can serve many such runs."""
    sizes = [source.size() for source in sources]
    stats.total_bytes = None if None in sizes else sum(filter(None, sizes))
    return conclude(engine.read(sources, len(sources), stats.advance), engine, selection, stats)


def conclude(
    events: Iterable[Event], engine: Engine, selection: Selection, stats: RunStats
) -> Generator[Result, None, None]:
    """Every row feeds history before any is left out, so a filter never changes a verdict."""

    def rows() -> Iterator[Row | Result]:
        for event in events:
            if isinstance(event, BadRow | Damage | Skipped | FileEnd):
                stats.note(event)
            else:
                stats.rows += 1
                yield event

    for result in engine.finish(rows()):
        if selection.keeps(result):
            stats.verdicts[result.verdict] += 1
            yield result
