"""Writes the desk's files into the state folder, from the watcher's record alone."""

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
        self._record, self._folder = record, record.folder
        self._rows: dict[str, pages.Row] = {}
        self._revision = 0
        """How far the rows are up to date."""
        self._front: object = None
        """What the front page was last made from."""

    def publish(self) -> None:
        record = self._record
        with filelock.FileLock(self._folder / PRIVATE_FOLDER / "publish.lock"):
            if self._front is None:
                self._remove_leftovers()
            status, before = record.status(), record.fact("published", _Published, _Published())
            # Read first, so that what changes from here on is published again the next time.
            event = max((each.number for each in record.events(1)), default=0)
            now = _Published(pages.edition(status), record.revision(), event)
            self._publish_incidents(before.revision if before.edition == now.edition else 0, status)
            self._revision = now.revision
            if now != before or not (self._folder / FEED).exists():
                self._write(FEED, render_feed(record.events(FEED_ENTRIES), status))
                record.set_fact("published", now)
            self._publish_front(status)

    def _publish_incidents(self, written: int, status: Status) -> None:
        """The pages are up to date as far as the revision `written`."""
        changed = self._record.revisions(written)
        for incident in reversed(self._record.outlines(min(written, self._revision))):
            self._rows[incident.id], path = pages.Row(incident, self._record), page_path(incident.id)
            if incident.id in changed or not (self._folder / path).exists():
                whole = self._record.incident(incident.id)
                self._write(path, pages.incident_page(self._record, whole, status))

    def _publish_front(self, status: Status) -> None:
        has_report = (self._folder / REPORT).exists()
        beat = status.last_round and status.last_round.timestamp() // _HEARTBEAT_SECONDS
        front = (self._revision, msgspec.structs.replace(status, last_round=None), beat, has_report)
        if front != self._front:
            self._write(FRONT_PAGE, pages.front_page(self._rows.values(), status, has_report))
            self._front = front

    def _write(self, name: str, text: str) -> None:
        with atomic_path(self._folder / name) as scratch:
            scratch.write_text(text, "utf-8")

    def _remove_leftovers(self) -> None:
        """Of a publisher that was killed as it wrote."""
        for pattern in (f".{FRONT_PAGE}.*.part", f".{FEED}.*.part", "incidents/.*.part"):
            for path in self._folder.glob(pattern):
                path.unlink()
