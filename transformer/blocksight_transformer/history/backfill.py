"""Fills a store from files, with no model: history is fed by the evidence alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from blocksight.core.files import Damage, read_documents
from blocksight_transformer.entries import examine_entry
from blocksight_transformer.history.features import History
from blocksight_transformer.observation import Observation
from blocksight_transformer.pipeline import Pipeline

_BATCH_ROWS = 1000


@dataclass
class Progress:
    rows: int = 0
    unreadable: int = 0
    """Or of a test that history leaves out."""
    recorded: int = 0
    """Rows that the store now holds, whether or not it held them before."""


def backfill(
    paths: Iterable[Path | str], history: History, reader: Pipeline, progress: Progress
) -> Iterator[Damage | None]:
    """Keep `progress` up to date, and yield after each batch and for each damaged file."""
    history.record([])  # A store that is away should show before an hour of reading.
    batch: list[Observation] = []
    for entry in read_documents(paths):
        if isinstance(entry, Damage):
            yield entry
            continue
        progress.rows += 1
        row = examine_entry(entry, reader.fingerprints, page_model=reader.page_model)
        if isinstance(row, Observation) and row.in_history:
            batch.append(row)
        else:
            progress.unreadable += 1
        if len(batch) == _BATCH_ROWS:
            progress.recorded += history.record(batch)
            batch.clear()
            yield None
    progress.recorded += history.record(batch)
