"""The task that any process on any machine can do: from a file, or a batch of its entries, to small rows."""

from collections.abc import Callable, Iterable, Iterator

from blocksight.bulk.events import BadRow, Event, FileEnd
from blocksight.core.files.entry import Entry
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.files.unpack import Item
from blocksight_transformer.entries import examine_entry
from blocksight_transformer.observation import Unreadable
from blocksight_transformer.pipeline import Pipeline

Task = Source | list[Item | FileEnd]


def examine_items(items: Iterable[Item | FileEnd], pipeline: Pipeline) -> Iterator[Event]:
    for item in items:
        if not isinstance(item, Entry):
            yield item
            continue
        row = examine_entry(item, pipeline.fingerprints, page_model=pipeline.page_model)
        if isinstance(row, Unreadable):
            yield BadRow.of(item, row)
        yield row


def run_task(task: Task, pipeline: Pipeline, on_bytes: Callable[[int], object] | None = None) -> list[Event]:
    if isinstance(task, Source):
        return [*examine_items(read_source(task, on_bytes), pipeline), FileEnd()]
    return list(examine_items(task, pipeline))
