"""Runs the detector over what is new, from the last checkpoint before it.

A checkpoint is the detector's state at a full hour, or after the last row. They are kept further apart the
older they are.
"""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import pyarrow.compute
import pyarrow.parquet

from blocksight.analysis.database import Database, open_results
from blocksight.analysis.incidents import Findings, Incident
from blocksight.analysis.incidents.describe import findings
from blocksight.analysis.incidents.detector import END_OF_TIME, Detector
from blocksight.analysis.incidents.sensitivity import odds_for
from blocksight.analysis.incidents.votes import HOUR, moment
from blocksight.analysis.watch.day_files import DayFiles, Times
from blocksight.analysis.watch.lookups import links_of
from blocksight.core.files.sources import Source
from blocksight.core.results.write import replacing

logger = logging.getLogger(__name__)

# Change it with the detector's state. Checkpoints of another format are made again from the results.
CHECKPOINT_FORMAT_VERSION = 1

# A row is judged by the rest of its run, so it bears on those this far from it.
_MARGIN = HOUR // 2
_SLICE_ROWS = 150_000
# Rows that are days late come with every hour of OONI's archive. Past this cost they are taken in together.
_CHEAP_ROWS, _ROWS_FOR_A_NEW_ROW, _LONG_REPLAY_EVERY = 200_000, 20, 6 * HOUR
# The newest checkpoint has at least this many rows after it, since a few may be dated ahead.
_LATEST_ROWS = 200

Known = Callable[[datetime | None], Iterable[Incident]]
"""Gives the recorded incidents that were not yet over at that time, or all."""


class Progress(msgspec.Struct):
    format_version: int = CHECKPOINT_FORMAT_VERSION
    settings: str = ""
    pending: set[int] = msgspec.field(default_factory=lambda: {0})
    """The hours whose votes have changed since they were examined."""
    pending_rows: int = 0
    earliest_pending: int = 0
    deferred: set[int] = msgspec.field(default_factory=set)
    last_long_replay: float = 0.0
    floor: int = 0
    """The results before it have expired."""
    heard_until: int = 0


class Replay:
    def __init__(self, results: Path, folder: Path) -> None:
        self.files = DayFiles(results, self._note_change)
        self._folder, self._path = folder, folder / "progress.json"
        for unfinished in folder.glob(".*.part"):
            unfinished.unlink()
        self._progress = self._load_progress()
        self._examined: set[int] = set()
        self._labels: Sequence[Path] = ()
        self._odds = odds_for(1)

    @property
    def pending(self) -> bool:
        return bool(self._progress.pending or (self._progress.deferred and self._long_replay_is_due()))

    def examine(
        self,
        sensitivity: float,
        heard_until: datetime | None,
        labels: Sequence[Path],
        known: Known,
    ) -> Findings:
        rows, progress = self.files.rows_by_hour(), self._progress
        self._odds, self._labels = odds_for(sensitivity), labels
        digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in labels]
        if (settings := f"{sensitivity} {digests}") != progress.settings:
            progress.settings, progress.last_long_replay = settings, 0.0
            progress.pending, progress.earliest_pending = progress.pending | {0}, 0
        if heard_until:
            progress.heard_until = max(progress.heard_until, int(heard_until.timestamp()))
        changed = self._first_affordable(rows)
        self._examined = {hour for hour in progress.pending | progress.deferred if hour >= changed}
        self._save_progress()
        tip = max(self._checkpoints(), default=0)
        if self._examined <= progress.pending - progress.deferred and self._goes_on_from(tip):
            changed = tip
        since, detector = self._resume(changed)
        self._run(detector, since, END_OF_TIME, rows, {changed, _latest_hour(rows), max(rows, default=0)})
        if heard_until:
            detector.advance(progress.heard_until, progress.heard_until)
        self._thin_checkpoints()
        began, present = moment(since) if since else None, progress.heard_until if heard_until else None
        return findings(detector, partial(links_of, self.files), present, known(began))._replace(since=began)

    def settle(self) -> None:
        progress = self._progress
        progress.deferred = (progress.deferred | progress.pending) - self._examined
        progress.pending, progress.pending_rows, progress.earliest_pending = set(), 0, END_OF_TIME
        self._save_progress()

    def expire(self, first: int) -> None:
        """The state at `first` takes the place of the results before it."""
        since, detector = self._resume(first, keep_later=True)
        self._run(detector, since, first, self.files.rows_by_hour(), set())
        self._progress.floor = first
        self._save_progress()
        for hour in self._checkpoints():
            if hour < first:
                self._checkpoint(hour).unlink()
        self.files.remove_before(first)

    def _note_change(self, times: Times) -> None:
        """Saved before the rows are, so that a crash leaves none of them unexamined."""
        self._progress.pending |= set(np.unique((times - _MARGIN) // HOUR * HOUR).tolist())
        self._progress.pending_rows += len(times)
        self._progress.earliest_pending = int(times.min(initial=self._progress.earliest_pending))
        self._save_progress()

    def _goes_on_from(self, tip: int) -> bool:
        """Whether the new rows all come after that checkpoint, and finish no run that began before it."""
        if not 0 < tip <= self._progress.earliest_pending:
            return False
        sides: dict[bool, set[str | None]] = {False: set(), True: set()}
        for table in self.files.read(_hours_around(tip, tip), ["run_id", "report_id"]):
            runs = pyarrow.compute.coalesce(table["run_id"], table["report_id"])
            for is_new, own in sides.items():
                own.update(runs.filter((table["second"].to_numpy() >= tip) == is_new).unique().to_pylist())
        return sides[False].isdisjoint(sides[True])

    def _long_replay_is_due(self) -> bool:
        return not 0 <= time.time() - self._progress.last_long_replay < _LONG_REPLAY_EVERY

    def _first_affordable(self, rows: Counter[int]) -> int:
        """The earliest changed hour to go back to in this round."""
        progress = self._progress
        budget, first, cost = _CHEAP_ROWS + _ROWS_FOR_A_NEW_ROW * progress.pending_rows, END_OF_TIME, 0
        changed, newest = progress.pending | progress.deferred, max(rows, default=0)
        for hour in sorted(changed | set(rows), reverse=True):
            # The newest hours are always examined, however busy they are.
            if cost > budget and hour < newest - _LONG_REPLAY_EVERY and hour in changed:
                if not self._long_replay_is_due():
                    return first
                progress.last_long_replay = time.time()
                return min(changed)
            cost += rows[hour]
            first = hour if hour in changed else first
        return first

    def _resume(self, changed: int, keep_later: bool = False) -> tuple[int, Detector]:
        floor = self._progress.floor
        for hour in reversed(self._checkpoints()):
            if hour <= max(changed, floor):
                try:
                    detector = msgspec.msgpack.decode(self._checkpoint(hour).read_bytes(), type=Detector)
                except msgspec.DecodeError:
                    logger.warning("%s is damaged, so an earlier one is used.", self._checkpoint(hour))
                else:
                    detector.odds = self._odds
                    detector.forget_the_past()
                    return hour, detector
            elif keep_later:
                continue
            self._checkpoint(hour).unlink()
        return floor, Detector(self._odds)

    def _run(self, detector: Detector, since: int, until: int, rows: Counter[int], stops: set[int]) -> None:
        """Saves a checkpoint at each of the `stops`, and after each slice that has an end."""
        for start, end in _slices(rows, since, until):
            with self._slice(start, end) as database:
                for stop in sorted({hour for hour in stops if start < hour < end} | {end}):
                    if database:
                        detector.read(database, start, stop, self._progress.heard_until)
                    if second := stop if stop < END_OF_TIME else _tip(database, start):
                        with replacing(self._checkpoint(second)) as scratch:
                            scratch.write_bytes(detector.save())
                    start = stop
            if end < until:
                self._thin_checkpoints()

    @contextmanager
    def _slice(self, start: int, end: int) -> Iterator[Database | None]:
        near = pyarrow.compute.field("second") >= start - _MARGIN
        with TemporaryDirectory(prefix="blocksight-") as folder:
            sources = []
            for number, table in enumerate(self.files.read(_hours_around(start, end))):
                if len(table := table.filter(near)):
                    sources.append(Source(f"{folder}/{number}.parquet", "the watcher's results"))
                    with open(sources[-1].path, "wb") as stream:
                        pyarrow.parquet.write_table(table, stream, compression="none", write_statistics=False)
            if sources:
                with open_results(sources, labels=self._labels, is_slice=True) as database:
                    yield database
            else:
                yield None

    def _thin_checkpoints(self) -> None:
        """Keeps the last, and the oldest full hour of those whose age has the same power of two."""
        hours, ages = self._checkpoints(), set()
        for hour in hours:
            age = ((hours[-1] - hour) // HOUR).bit_length()
            if hour < hours[-1] and (hour % HOUR or age in ages):
                self._checkpoint(hour).unlink()
            else:
                ages.add(age)

    def _checkpoints(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("[0-9]*.checkpoint"))

    def _checkpoint(self, hour: int) -> Path:
        return self._folder / f"{hour}.checkpoint"

    def _load_progress(self) -> Progress:
        try:
            progress = msgspec.json.decode(self._path.read_bytes(), type=Progress)
            if progress.format_version == CHECKPOINT_FORMAT_VERSION:
                return progress
        except (FileNotFoundError, msgspec.DecodeError):
            progress = Progress()
        for hour in self._checkpoints():
            self._checkpoint(hour).unlink()
        return Progress(floor=progress.floor)

    def _save_progress(self) -> None:
        with replacing(self._path) as scratch:
            scratch.write_bytes(msgspec.json.encode(self._progress))


def _slices(rows: Counter[int], since: int, until: int) -> Iterator[tuple[int, int]]:
    held = 0
    for hour in sorted(hour for hour in rows if since <= hour < until):
        if held and held + rows[hour] > _SLICE_ROWS:
            yield since, hour
            since, held = hour, 0
        held += rows[hour]
    if since < until:
        yield since, until


def _tip(database: Database | None, start: int) -> int | None:
    """The second after the last row, unless that row's clock may be ahead."""
    [(last,)] = database.rows("SELECT epoch(max(time))::BIGINT FROM context") if database else [(None,)]
    return last + 1 if last and start <= last < time.time() - _MARGIN else None


def _hours_around(start: int, end: int) -> range:
    return range((start - _MARGIN) // HOUR * HOUR, end + _MARGIN, HOUR)


def _latest_hour(rows: Counter[int]) -> int:
    """Where the next rows will probably make it go back to."""
    later = 0
    for hour in sorted(rows, reverse=True):
        if (later := later + rows[hour]) >= _LATEST_ROWS:
            return hour - HOUR
    return 0
