"""The files that a run reads, and the way from them to each file's events."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile, tee
from typing import Any, NamedTuple

from blocksight.bulk.checkpoints import Checkpoints, digest
from blocksight.bulk.events import Engine, Event, FileEnd, RunStats
from blocksight.core.files.entry import Damage
from blocksight.core.files.sources import Source
from blocksight.core.selection import Selection


class Input(NamedTuple):
    file: Any
    """What its job's `read` takes."""
    size: int | None
    key: str | None
    """Changes when the file does. None for a pipe, or a file that is missing."""
    stands_alone: bool = True
    """False if its rows depend on which other files are read."""


class Job:
    selection: Selection
    """Which results are kept."""
    name: str
    """The same for a run and the one that resumes it."""
    downloads = False

    def inputs(self) -> Iterator[Input]:
        """In order, as often as asked."""
        raise NotImplementedError

    def read(self, files: Iterable[Any], engine: Engine, stats: RunStats) -> Iterator[Event]:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def checkpoints(self, engine: Engine) -> Checkpoints | None:
        """Short runs on this machine's own files are not worth the disk."""
        return Checkpoints(self.name, engine.stamp) if self.downloads or engine.is_cluster else None

    def by_file(
        self, inputs: Iterable[Input], engine: Engine, stats: RunStats, checkpoints: Checkpoints | None
    ) -> Iterator[tuple[Input, Iterable[Event]]]:
        """Each file's events must be used up before the next file is asked for."""
        for is_saved, group in groupby(inputs, lambda each: checkpoints and checkpoints.has(each.key)):
            if not (is_saved and checkpoints):
                yield from self._read_anew(group, engine, stats, checkpoints)
                continue
            for each in group:
                if (events := checkpoints.load(str(each.key))) is None:
                    yield from self._read_anew([each], engine, stats, checkpoints)
                else:
                    stats.resumed_files += 1
                    stats.advance(each.size or 0)
                    yield each, events

    def _read_anew(
        self, inputs: Iterable[Input], engine: Engine, stats: RunStats, checkpoints: Checkpoints | None
    ) -> Iterator[tuple[Input, Iterable[Event]]]:
        ours, ahead = tee(inputs)
        stream = self.read((each.file for each in ahead), engine, stats)
        for each in ours:
            events: Iterable[Event] = takewhile(lambda event: not isinstance(event, FileEnd), stream)
            if checkpoints and each.key:
                events = list(events)
                if not any(isinstance(event, Damage) for event in events):
                    checkpoints.save(each.key, events)
            yield each, events
        next(stream, None)  # Lets it clean up.


class FileJob(Job):
    def __init__(self, sources: Sequence[Source], selection: Selection) -> None:
        self.selection = selection
        self._inputs = [Input(source, source.size(), _key(source)) for source in sources]
        self.name = digest([os.path.abspath(source.path) for source in sources])

    def inputs(self) -> Iterator[Input]:
        return iter(self._inputs)

    def read(self, files: Iterable[Source], engine: Engine, stats: RunStats) -> Iterator[Event]:
        return engine.read(files, stats.total_files, stats.advance)


def _key(source: Source) -> str | None:
    if source.size() is None:
        return None
    paths = [os.path.realpath(each.path) for each in (source, source.twin) if each]
    return digest(paths, [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths)])
