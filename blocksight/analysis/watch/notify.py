"""Delivers the events that are due. Each destination has a thread, so none holds up another or the round."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from blocksight.analysis.watch.destinations import MOST_RISKS, Destination
from blocksight.analysis.watch.messages import Alert, compose
from blocksight.analysis.watch.record import Event, Record, open_record
from blocksight.core.errors import BlocksightError

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 900
_PATIENCE, _LEAST_TRIES = timedelta(days=7), 20


class _Attempts(NamedTuple):
    tries: int = 0
    risks: int = 0
    finished: bool = False


class Notifier:
    """An event is owed to the URLs given now, so one that was mistyped and corrected still gets it."""

    def __init__(
        self, destinations: Sequence[Destination], record: Record, on_failure: Callable[[], None]
    ) -> None:
        self._record = record
        salt = record.status().salt
        self._couriers = [_Courier(each, each.keys(salt), record.folder, on_failure) for each in destinations]

    def deliver(self) -> None:
        """Returns at once."""
        for courier, owed in self.settle().items():
            courier.start(owed)

    def settle(self) -> dict["_Courier", dict[int, _Attempts]]:
        """Closes the events that no destination lacks. Returns what each one is still owed."""
        due = {number for (number,) in self._record.run("SELECT number FROM events WHERE stage = 'due'")}
        owed = {courier: courier.owed(self._record) for courier in self._couriers if due}
        if owed and (done := due.difference(*owed.values())):
            with self._record.transaction():
                for number in done:
                    self._record.run("UPDATE events SET stage = 'done' WHERE number = ?", number)
                    self._record.run("DELETE FROM deliveries WHERE event = ?", number)
        return owed

    def wait(self, seconds: float) -> bool:
        """Waits for the messages that are under way. Returns whether they all went out."""
        deadline = time.monotonic() + seconds
        return sum(not courier.wait(deadline) for courier in self._couriers) == 0


class _Courier:
    def __init__(
        self, destination: Destination, keys: list[str], folder: Path, on_failure: Callable[[], None]
    ) -> None:
        self._destination, self._keys, self._folder = destination, keys, folder
        self._on_failure = on_failure
        self._thread: threading.Thread | None = None
        self._retry_at: dict[int, float] = {}
        self._failed = False

    def owed(self, record: Record) -> dict[int, _Attempts]:
        """By the event's number."""
        rows = record.run(
            """
            SELECT number, coalesce(max(tries), 0), coalesce(max(risks), 0), coalesce(max(finished), false)
            FROM events LEFT JOIN deliveries ON event = number AND destination IN (?, ?)
            WHERE stage = 'due' GROUP BY number
            """,
            self._keys[0],
            self._keys[-1],
        )
        return {number: _Attempts(*attempts) for number, *attempts in rows if not attempts[-1]}

    def start(self, owed: dict[int, _Attempts]) -> None:
        if not (self._thread and self._thread.is_alive()) and any(map(self._is_ready, owed)):
            self._failed = False
            self._retry_at = {number: at for number, at in self._retry_at.items() if number in owed}
            # A daemon, so that a service that hangs cannot keep the watcher from stopping.
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def wait(self, deadline: float) -> bool:
        if self._thread:
            self._thread.join(max(deadline - time.monotonic(), 0))
        return not (self._failed or (self._thread and self._thread.is_alive()))

    def _is_ready(self, number: int) -> bool:
        return self._retry_at.get(number, 0) <= time.monotonic()

    def _run(self) -> None:
        tried: set[int] = set()
        try:
            with open_record(self._folder) as record:
                while alert := self._next(record, tried):
                    tried |= {event.number for event in alert.events}
                    self._send(alert, record)
        except BlocksightError as error:
            self._fail(f"{error}. This will be tried again.")

    def _next(self, record: Record, tried: set[int]) -> Alert | None:
        """News goes before what has failed, and never shares a message with it."""
        owed = self.owed(record)
        events = [
            event
            for event in record.events_where("stage = 'due' ORDER BY number")
            if event.number in owed and event.number not in tried
        ]
        for event in [event for event in events if event.is_overtaken]:
            self._save(record, [event], _Attempts(finished=True))
            events.remove(event)
        # But an incident's events go in their order, so that nobody hears of its end first.
        ready = {event.subject for event in events if self._is_ready(event.number)}
        news = {event.subject for event in events if not owed[event.number].tries}
        groups: dict[tuple[bool, int], list[Event]] = defaultdict(list)
        for event in events:
            if event.subject in ready:
                groups[event.subject in news, owed[event.number].tries].append(event)
        return next(compose(groups[max(groups)], record)) if groups else None

    def _send(self, alert: Alert, record: Record) -> None:
        name, owed = self._destination.name, self.owed(record)
        tries, risks, _ = max(owed[event.number] for event in alert.events)
        pause = min(_FIRST_PAUSE_SECONDS * 2**tries, _LONGEST_PAUSE_SECONDS)
        self._retry_at |= {event.number: time.monotonic() + pause for event in alert.events}
        # Written first, so that a full disk cannot make it send a message again and again.
        self._save(record, alert.events, _Attempts(tries + 1, risks))
        if (failure := self._destination.send(alert)) is None:
            self._save(record, alert.events, _Attempts(finished=True))
            logger.info("Sent to %s: %s", name, alert.title)
            return
        risks += failure.risk
        is_old = tries >= _LEAST_TRIES and datetime.now(UTC) - alert.events[-1].published_at > _PATIENCE
        gives_up = risks >= MOST_RISKS or is_old
        self._save(record, alert.events, _Attempts(tries + 1, risks, gives_up))
        outlook = f"Gave up on: {alert.title}" if gives_up else "This will be tried again."
        self._fail(f"cannot deliver to {name}: {failure.cause}. {outlook}")

    def _save(self, record: Record, events: Sequence[Event], attempts: _Attempts) -> None:
        with record.transaction():
            for event in events:
                record.run(
                    "REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)", event.number, self._keys[0], *attempts
                )

    def _fail(self, message: str) -> None:
        logger.error("%s", message, extra={"step": "deliver"})
        self._failed = True
        self._on_failure()
