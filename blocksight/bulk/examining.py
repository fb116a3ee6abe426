"""The task that any process on any machine can do: from a file, or a batch of its entries, to small rows."""

from collections.abc import Callable, Iterable, Iterator

from blocksight.bulk.events import BadRow, Event, FileEnd
from blocksight.core.batches import batched_by_size
from blocksight.core.files.entry import Entry
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.files.unpack import Item
from blocksight_transformer.entries import with_origin
from blocksight_transformer.observation import Unreadable
from blocksight_transformer.pipeline import Pipeline

Task = Source | list[Item | FileEnd]

_RUN_ROWS, _RUN_BYTES = 50, 2 << 20


def weight(item: object) -> int:
    return len(item.document) if isinstance(item, Entry) else 0


def examine_items(items: Iterable[Item | FileEnd], pipeline: Pipeline) -> Iterator[Event]:
    """Some rows at a time: inflating between two rows would empty the processor's caches."""
    for run in batched_by_size(items, weight, _RUN_ROWS, _RUN_BYTES):
        rows = iter(pipeline.examine([item.document for item in run if isinstance(item, Entry)]))
        for item in run:
            if not isinstance(item, Entry):
                yield item
                continue
            if isinstance(row := with_origin(next(rows), item), Unreadable):
                yield BadRow.of(item, row)
            yield row


def run_task(task: Task, pipeline: Pipeline, on_bytes: Callable[[int], object] | None = None) -> list[Event]:
    if isinstance(task, Source):
        return [*examine_items(read_source(task, on_bytes), pipeline), FileEnd()]
    return list(examine_items(task, pipeline))
