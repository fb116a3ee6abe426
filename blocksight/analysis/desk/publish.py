"""Writes the desk's files into the state folder, from the watcher's record alone."""

import time
from datetime import UTC, datetime

import filelock
import msgspec

from blocksight.analysis.desk import pages
from blocksight.analysis.desk.feed import FEED_ENTRIES, render_feed
from blocksight.analysis.incidents.wording import page_path
from blocksight.analysis.watch.record import PRIVATE_FOLDER, Record, Status
from blocksight.core.atomic import atomic_path

FRONT_PAGE, FEED, REPORT = "index.html", "incidents.atom", "report.html"

# An idle watcher rewrites the front page this often, to show that it is alive.
_HEARTBEAT_SECONDS = 30


class _Published(msgspec.Struct):
    """What the files on disk show."""

    edition: str = ""
    revision: int = 0
    event: int = 0


class Publisher:
    """Writes only what has changed. Any process may publish: they take turns."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._rows: dict[str, pages.Row] = {}
        self._revision = 0
        self._status: Status | None = None
        self._written_at = 0.0

    def publish(self) -> None:
        record = self._record
        with filelock.FileLock(record.folder / PRIVATE_FOLDER / "publish.lock"):
            status, before = record.status(), record.fact("published", _Published, _Published())
            # Read first, so that what changes from here on is published again the next time.
            event = max((each.number for each in record.events(1)), default=0)
            now = _Published(pages.edition(status), record.revision(), event)
            changed = record.revisions(before.revision if before.edition == now.edition else 0)
            starting = self._status is None
            if starting:
                self._remove_leftovers()

            for incident in reversed(record.incidents(self._revision)):
                self._rows[incident.id] = pages.row(incident)
                if incident.id in changed or not (record.folder / page_path(incident.id)).exists():
                    self._write(page_path(incident.id), pages.incident_page(record, incident, status))
            if now != before or not (record.folder / FEED).exists():
                self._write(FEED, render_feed(record.events(FEED_ENTRIES), status))
            timeless = msgspec.structs.replace(status, last_round=None)
            due = time.monotonic() - self._written_at > _HEARTBEAT_SECONDS
            if due or (now.revision, timeless) != (self._revision, self._status):
                has_report = (record.folder / REPORT).exists()
                page = pages.front_page(self._rows.values(), status, datetime.now(UTC), has_report)
                self._write(FRONT_PAGE, page)
                self._written_at = time.monotonic()

            self._revision, self._status = now.revision, timeless
            if now != before:
                record.set_fact("published", now)

    def _write(self, name: str, text: str) -> None:
        with atomic_path(self._record.folder / name) as scratch:
            scratch.write_text(text, "utf-8")

    def _remove_leftovers(self) -> None:
        """Of a publisher that was killed as it wrote."""
        for pattern in (f".{FRONT_PAGE}.*.part", f".{FEED}.*.part", "incidents/.*.part"):
            for path in self._record.folder.glob(pattern):
                path.unlink()
