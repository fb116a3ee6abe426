"""The work that any process can do: from a file, or a parcel of its entries, to small rows."""

import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from blocksight.bulk.pieces import BadRow, FileEnd, Piece
from blocksight_core.errors import InvalidInputError
from blocksight_transformer.files.entry import Entry
from blocksight_transformer.files.reader import read_source
from blocksight_transformer.files.rows import examine_entry
from blocksight_transformer.files.sources import Source
from blocksight_transformer.files.unpack import Item
from blocksight_transformer.fingerprints import Fingerprints, load_fingerprints
from blocksight_transformer.observation import Unreadable

Task = Source | list[Item | FileEnd]


def examine_items(items: Iterable[Item | FileEnd], fingerprints: Fingerprints | None) -> Iterator[Piece]:
    for item in items:
        if not isinstance(item, Entry):
            yield item
            continue
        row = examine_entry(item, fingerprints)
        if isinstance(row, Unreadable):
            yield BadRow.of(item, row)
        yield row


def run_task(task: Task, fingerprints: Fingerprints | None) -> list[Piece]:
    if isinstance(task, Source):
        return [*examine_items(read_source(task), fingerprints), FileEnd()]
    return list(examine_items(task, fingerprints))


def run_task_in_worker(task: Task, folder: Path | None, version: str | None) -> list[Piece]:
    fingerprints = _load_once(folder)
    if fingerprints and fingerprints.version != version:
        raise InvalidInputError(f"the fingerprints in {folder} changed during the run: run it again")
    return run_task(task, fingerprints)


_load_once = cache(load_fingerprints)


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
