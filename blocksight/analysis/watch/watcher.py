"""One round of watching: read, detect, save, deliver, publish."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import NoReturn

from blocksight.analysis.incidents import DEFAULT_SENSITIVITY, Findings, Incident
from blocksight.analysis.watch.clock import WallClock
from blocksight.analysis.watch.destinations import Destination
from blocksight.analysis.watch.details import SHOWN_AFTER_THE_END, changed_details
from blocksight.analysis.watch.inputs import Input
from blocksight.analysis.watch.metrics import WatchMetrics
from blocksight.analysis.watch.news import add_events, add_silence_events, schedule
from blocksight.analysis.watch.notify import Notifier
from blocksight.analysis.watch.record import Event, Record
from blocksight.analysis.watch.recorded import is_selected
from blocksight.analysis.watch.report import ReportPage
from blocksight.analysis.watch.state import StateFolder
from blocksight.analysis.watch.store import ResultStore
from blocksight.analysis.watch.tracking import track
from blocksight.bulk.events import Engine
from blocksight.core.errors import BlocksightError
from blocksight.core.selection import Selection
from blocksight.core.terminal import ReaderGoneError
from blocksight.core.wording import count_of

logger = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE_SECONDS, _GLANCE_SECONDS = 5, 0.25
_ONCE_SECONDS, _STOP_SECONDS = 600, 10


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    destinations: Sequence[Destination] = ()
    show: Callable[[Sequence[Event]], None]
    publish: Callable[[], object]
    """Writes the pages and the feed from the record."""
    alerts: Selection
    """The domains and networks that people want to hear of."""
    sensitivity: float = DEFAULT_SENSITIVITY
    labels: Sequence[Path] = ()
    retain_days: int | None = None
    interval: float | None = None
    public_url: str | None = None
    demo: bool = False


class Watcher:
    """Each step leaves the state whole if it fails or is killed, and the next round takes it up again."""

    def __init__(self, record: Record, source: Input, engine: Engine, options: WatchOptions) -> None:
        state = StateFolder(record.folder)
        self.metrics = WatchMetrics()
        self._record, self._source, self._engine, self._options = record, source, engine, options
        self._store = ResultStore(state.results, state.checkpoints)
        self._report = ReportPage(state.report, self._store, record, options.labels)
        self._notifier = Notifier(options.destinations, record, self.metrics.failures.labels("deliver").inc)
        self._told_revision = 0
        self._failed: set[str] = set()
        status = record.status()
        status.interval, status.public_url, status.demo = options.interval, options.public_url, options.demo
        status.newest = dict.fromkeys(sorted(source.selection.countries)) | status.newest
        record.set_fact("status", status)
        with self._step("publish"):  # The page is there before the first row.
            options.publish()

    def run(self) -> NoReturn:
        try:
            while True:
                least = 0 if self.round() else _PAUSE_AFTER_FAILURE_SECONDS
                self._pause(max(self._options.interval or 0, least))
        finally:
            self._notifier.wait(_STOP_SECONDS)

    def once(self) -> bool:
        """A round that waits for its messages. Returns whether nothing must be tried again."""
        self.round()
        with self._step("deliver"):
            if not self._notifier.wait(_ONCE_SECONDS):
                self._failed.add("deliver")
            self._notifier.settle()
        return not self._failed

    def round(self) -> bool:
        """Returns whether every step succeeded. Messages may still be under way."""
        self._failed.clear()
        if self._record.fact("migrated", bool, False):
            with self._step("detect"):
                self._examine(may_advance=False)
        with self._step("read"):
            self._read()
        # A summary of half the past would be followed by alerts for the other half.
        if not self._failed or self._record.status().knows_the_past:
            with self._step("detect"):
                self._examine(may_advance=not self._failed)
        self._tell()  # People hear first: pages take longer, and can fail.
        with self._step("publish"):
            self._report.refresh()
        with self._step("save"):
            status = self._record.status()
            status.last_round, status.failing = datetime.now(UTC), sorted(self._failed)
            self._record.set_fact("status", status)
        with self._step("publish"):
            self._options.publish()
        with self._step("save"):
            self.metrics.end_round(self._record)
        return not self._failed

    def _pause(self, seconds: float) -> None:
        """A person's decision and a failed message do not wait for the next round."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _GLANCE_SECONDS))
            if self._failed & {"save", "deliver"}:
                continue
            with self._step("deliver"):
                if self._record.revision() != self._told_revision:
                    self._tell()
                self._notifier.deliver()

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
            return
        except ReaderGoneError:
            raise
        except (BlocksightError, OSError) as error:
            logger.error("%s. This will be tried again.", str(error).rstrip("."), extra={"step": name})
        except Exception:  # Anyone can upload a row, and none may end the deliveries and the desk.
            logger.exception(
                "This is a bug in blocksight. The step will be tried again.", extra={"step": name}
            )
        self.metrics.failures.labels(name).inc()
        self._failed.add(name)

    def _read(self) -> None:
        for results, stats, received in self._source.batches(self._engine):
            with closing(results):
                verdicts = self._store.add(results, self._record.fact("kept_from", date, date.min), received)
            self._record.set_fact("stored", self._record.fact("stored", int, 0) + verdicts.total())
            for damage in stats.damage:
                logger.warning("%s. Its whole rows are kept, and it will be read again.", damage)
            for verdict, count in verdicts.items():
                self.metrics.results.labels(verdict).inc(count)
            self.metrics.files.inc(stats.files)
            self.metrics.damaged_files.inc(len(stats.damage))
            logger.info(
                "Read %s: %s.",
                count_of(stats.files, "file"),
                count_of(verdicts.total(), "new result"),
                extra={"verdicts": verdicts},
            )

    def _examine(self, may_advance: bool) -> None:
        record, options, store, now = self._record, self._options, self._store, datetime.now(UTC)
        clock = record.fact("clock", WallClock, WallClock())
        edits = [path.stat().st_mtime_ns for path in options.labels]
        settings = f"{options.sensitivity} {options.retain_days} {edits}"
        findings = None
        if store.pending or settings != record.fact("settings", str, ""):
            findings = self._find(clock)
            clock.notice(findings, now, record.status().last_round)
        has_advanced = False
        with self._step("read"):
            has_advanced = may_advance and clock.advance(self._source, now)
        if has_advanced:
            findings = self._find(clock)
        if findings is not None:
            self._save(findings, clock)
            store.settle()
            record.set_fact("settings", settings)
            if options.retain_days and (first_day := store.keep_latest(options.retain_days)):
                record.set_fact("kept_from", first_day)

    def _find(self, clock: WallClock) -> Findings:
        options, known = self._options, partial(self._record.incidents, 0)
        return self._store.examine(options.sensitivity, clock.heard_until, options.labels, known)

    def _save(self, findings: Findings, clock: WallClock) -> None:
        record, status = self._record, self._record.status()
        since = findings.since and findings.since - SHOWN_AFTER_THE_END
        known = {each.id: each for each in record.incidents(since=since)}
        changed = track(record, known, findings, record.fact("kept_from", date, date.min))
        details = changed_details(record, self._store, known, changed, findings)
        migrated = record.fact("migrated", bool, False)
        is_past = migrated or not status.knows_the_past
        status.knows_the_past, status.current = True, clock.is_current or self._source.is_live
        status.newest |= findings.newest_by_country
        with record.transaction():
            for incident in changed:
                record.put(incident, details.pop(incident.id, None))
            for name, detail in details.items():
                record.put(known[name], detail)
            add_events(record, self._is_wanted, "existing" if is_past else "began", migrated)
            record.set_fact("silences", findings.silences)
            record.set_fact("status", status)
            record.set_fact("clock", clock)
            record.set_fact("migrated", False)

    def _is_wanted(self, incident: Incident) -> bool:
        return is_selected(incident, self._options.alerts)

    def _tell(self) -> None:
        """Nothing goes out before it is saved, or a restart would find it new and send it again."""
        record = self._record
        with self._step("save"), record.transaction():
            self._told_revision = record.revision()
            add_events(record, self._is_wanted)
            if not self._failed or record.status().failing:  # One failed round is no stall yet.
                clock = record.fact("clock", WallClock, WallClock())
                add_silence_events(record, clock.stalled_since(self._source, datetime.now(UTC)))
            schedule(record, bool(self._options.destinations))
        with self._step("deliver"):
            self._notifier.deliver()
        with self._step("deliver"):
            if unprinted := record.events_where("printed = 0 ORDER BY number"):
                self._options.show(unprinted)
                record.mark(unprinted, "printed = true")
        with self._step("publish"):
            self._options.publish()
