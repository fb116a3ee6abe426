"""Delivers events through Apprise. Its URLs hold secrets, so no message or file repeats one."""

import hashlib
import logging
import re
import time
from collections.abc import Sequence
from pathlib import Path

import apprise

from blocksight.analysis.watch.messages import Alert, compose
from blocksight.analysis.watch.state import StateFolder
from blocksight.core.errors import InvalidInputError, UnavailableError

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 900
_SEND_SECONDS = 120
_STATUS = re.compile(r"error=([1-5]\d\d)\b")


def read_urls(path: Path) -> list[str]:
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        # Not even the path, in case a URL was given for it.
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InvalidInputError(f"cannot read the file of notification URLs: {cause}") from None
    if not (urls := [line for line in lines if line and not line.startswith("#")]):
        raise InvalidInputError("the file of notification URLs holds none")
    return urls


class Destination:
    def __init__(self, number: int, url: str) -> None:
        for library in ("apprise", "urllib3"):  # Their warnings quote URLs.
            logging.getLogger(library).handlers = [logging.NullHandler()]
            logging.getLogger(library).propagate = False
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise InvalidInputError(
                f"Apprise does not understand notification URL {number}. A plain webhook is "
                "json://HOST/PATH, or jsons://HOST/PATH with TLS."
            )
        # A service refuses a message that is too long for it, however often it is tried.
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            service.overflow_mode = apprise.OverflowMode.SPLIT
        self.name = f"notification URL {number} ({service.service_name})"
        self._url = url
        self._apprise = apprise.Apprise(service)

    def key(self, salt: str) -> str:
        """Names it in the ledger. The hash is slow, since a URL can hold a weak password."""
        return hashlib.pbkdf2_hmac("sha256", self._url.encode(errors="replace"), salt.encode(), 100_000).hex()

    def send(self, alert: Alert) -> None:
        over = all(event.kind == "ended" for event in alert.events)
        kind = apprise.NotifyType.SUCCESS if over else apprise.NotifyType.WARNING
        with self._apprise.notify(
            alert.body, alert.title, kind, body_format=apprise.NotifyFormat.TEXT, timeout=_SEND_SECONDS
        ) as outcome:
            if not outcome:
                status = _STATUS.search(" ".join(entry.message for entry in outcome.logs()))
                cause = f"it answered {status[1]}" if status else "it is out of reach, or refused"
                raise UnavailableError(f"cannot deliver to {self.name}: {cause}")


class Notifier:
    """Each destination gets each event once, whatever happens to the others."""

    def __init__(self, destinations: Sequence[Destination], state: StateFolder) -> None:
        self._state = state
        self.destinations = {each.key(state.ledger.salt): each for each in destinations}
        self._failures = dict.fromkeys(self.destinations, 0)
        self._retry_at = dict.fromkeys(self.destinations, 0.0)

    def deliver(self, key: str) -> None:
        due = [event for event in self._state.ledger.events if not event.sent and key not in event.sent_to]
        if time.monotonic() < self._retry_at[key]:
            return
        for alert in compose(due):
            try:
                self.destinations[key].send(alert)
            except UnavailableError:
                pause = min(_FIRST_PAUSE_SECONDS * 2 ** self._failures[key], _LONGEST_PAUSE_SECONDS)
                self._failures[key] += 1
                self._retry_at[key] = time.monotonic() + pause
                raise
            self._failures[key] = 0
            for event in alert.events:
                event.sent_to.add(key)
            self.settle()
            logger.info("Sent to %s: %s", self.destinations[key].name, alert.title)

    def settle(self) -> None:
        """An event is owed to the URLs given now, so one that was mistyped and corrected still gets it."""
        for event in self._state.ledger.events:
            event.sent |= bool(self.destinations) and event.sent_to >= self.destinations.keys()
        self._state.save()
