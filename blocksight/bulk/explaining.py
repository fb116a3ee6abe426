"""Explains the rows of a local run."""

from collections.abc import Iterable, Iterator

from blocksight.bulk.events import RunStats
from blocksight.bulk.local import BATCH_ROWS, LocalEngine
from blocksight.core.batches import batched
from blocksight.core.files import Entry
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.selection import Selection
from blocksight_transformer.explain.explanation import Explanation, explain_row


def explain_sources(
    sources: Iterable[Source], engine: LocalEngine, selection: Selection, stats: RunStats
) -> Iterator[Explanation]:
    def entries() -> Iterator[Entry]:
        for source in sources:
            for item in read_source(source):
                if isinstance(item, Entry):
                    stats.rows += 1
                    yield item
                else:
                    stats.note(item)

    for explanation in explain_entries(entries(), engine, selection):
        stats.verdicts[explanation.result.verdict] += 1
        yield explanation


def explain_entries(
    entries: Iterable[Entry], engine: LocalEngine, selection: Selection
) -> Iterator[Explanation]:
    """Batched as a plain run is, so that history, and with it each score, is the same."""
    rows = (engine.examine(entry, describe=True) for entry in entries)
    for batch in batched(rows, BATCH_ROWS):
        for row, result, features in zip(batch, *engine.score(batch), strict=True):
            if selection.keeps(result):
                yield explain_row(row, result, features, engine.runner)
