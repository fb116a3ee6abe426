"""One round of watching: read, detect, save, deliver, publish."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC
from typing import NoReturn

from blocksight.analysis.database import Database, open_results
from blocksight.analysis.incidents import DEFAULT_SENSITIVITY, Incident, find_incidents
from blocksight.analysis.report.contents import build_report
from blocksight.analysis.report.make import write_report
from blocksight.analysis.watch.feed import FEED_ENTRIES, write_feed
from blocksight.analysis.watch.inputs import Input
from blocksight.analysis.watch.metrics import WatchMetrics
from blocksight.analysis.watch.notify import Destination, Notifier
from blocksight.analysis.watch.state import IncidentEvent, StateFolder
from blocksight.analysis.watch.store import ResultStore
from blocksight.analysis.watch.tracking import track
from blocksight.bulk.events import Engine
from blocksight.core.errors import BlocksightError
from blocksight.core.result import Subject
from blocksight.core.selection import Selection
from blocksight.core.wording import count_of

logger = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    destinations: Sequence[Destination]
    show: Callable[[Sequence[IncidentEvent]], None]
    alerts: Selection
    """The domains and networks that people want to hear of."""
    sensitivity: float = DEFAULT_SENSITIVITY
    retain_days: int | None = None


class Watcher:
    """Each step leaves the state whole if it fails or is killed, and the next round takes it up again."""

    def __init__(self, state: StateFolder, source: Input, engine: Engine, options: WatchOptions) -> None:
        self.metrics = WatchMetrics()
        self._state, self._ledger = state, state.ledger
        self._source, self._engine, self._options = source, engine, options
        self._store = ResultStore(state.results)
        self._notifier = Notifier(options.destinations, state)
        self._unexamined = True
        self._failed: set[str] = set()

    def run(self, interval: float) -> NoReturn:
        while True:
            succeeded = self.round()
            time.sleep(interval if succeeded else max(interval, _PAUSE_AFTER_FAILURE_SECONDS))

    def round(self) -> bool:
        """Returns whether every step succeeded."""
        self._failed.clear()
        with self._step("read"):
            self._read()
        # A summary of half the past would be followed by alerts for the other half.
        if self._unexamined and (self._ledger.knows_the_past or not self._failed):
            with self._step("detect"):
                self._examine()
        self._tell()
        self.metrics.end_round(self._ledger)
        return not self._failed

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
        except (BlocksightError, OSError) as error:
            logger.error("%s. This will be tried again.", str(error).rstrip("."), extra={"step": name})
            self.metrics.failures.labels(name).inc()
            self._failed.add(name)

    def _read(self) -> None:
        for results, stats in self._source.batches(self._engine):
            self._state.save()
            self._unexamined = True
            with closing(results):
                verdicts = self._store.add(results, self._ledger.kept_from)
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

    def _examine(self) -> None:
        if sources := self._store.sources():
            with open_results(sources) as database:
                incidents = self._detect(database)
                self._tell()  # People hear first: the page takes longer, and can fail.
                with self._step("publish"):
                    write_feed(self._ledger.events, self._ledger.salt, self._state.feed)
                    report = build_report(database, incidents=incidents, command="blocksight watch")
                    write_report(report, [self._state.page])
        else:
            self._ledger.knows_the_past = True
            write_feed(self._ledger.events, self._ledger.salt, self._state.feed)
        self._unexamined = "publish" in self._failed
        if "save" not in self._failed:
            self._expire()

    def _detect(self, database: Database) -> list[Incident]:
        [(newest,)] = database.rows("SELECT max(time) FROM context WHERE time <= now()")
        self.metrics.newest = newest and newest.replace(tzinfo=UTC)
        incidents = find_incidents(database, self._options.sensitivity)
        for event in track(self._ledger, incidents, database):
            if self._is_wanted(event.incident):
                event.sent = not self._options.destinations
                self._ledger.events.append(event)
        return incidents

    def _is_wanted(self, incident: Incident) -> bool:
        rows = (Subject(domain=incident.site, probe_asn=network) for network in incident.networks)
        return any(map(self._options.alerts.keeps, rows))

    def _tell(self) -> None:
        """Nothing goes out before it is saved, or a restart would find it new and send it again."""
        with self._step("save"):
            self._notifier.settle()
        if "save" in self._failed:
            return
        for key in self._notifier.destinations:
            with self._step("deliver"):
                self._notifier.deliver(key)
        if unprinted := [event for event in self._ledger.events if not event.printed]:
            with self._step("deliver"):
                self._options.show(unprinted)
                for event in unprinted:
                    event.printed = True
                self._state.save()

    def _expire(self) -> None:
        ledger, days = self._ledger, self._options.retain_days
        older, latest = ledger.events[:-FEED_ENTRIES], ledger.events[-FEED_ENTRIES:]
        ledger.events = [event for event in older if not (event.sent and event.printed)] + latest
        if days and (first_day := self._store.keep_latest(days)):
            # An old file that came again would bring back incidents that are forgotten here.
            ledger.kept_from = first_day
            ledger.incidents = {
                name: incident
                for name, incident in ledger.incidents.items()
                if incident.end_detected_at is None or incident.end_detected_at.date() >= first_day
            }
