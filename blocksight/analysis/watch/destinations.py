"""Sends a message through Apprise. Its URLs hold secrets, so no log line or file repeats one."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import apprise

from blocksight.analysis.watch.messages import Alert
from blocksight.core.errors import InvalidInputError

MOST_RISKS = 3

# Apprise waits 4 s, which real services often exceed.
_CONNECT_SECONDS, _ANSWER_SECONDS = 30, 60
_RECIPIENT_LISTS = ("targets", "channels", "rooms")

# Apprise says only whether all went well. The rest is in its log.
_STATUS = re.compile(r"error=([1-5]\d\d)\b")
_UNANSWERED = re.compile(r"[Rr]ead timed out|Connection aborted|unexpectedly closed: timed out")
_PARTLY_SENT = re.compile(r"^Sent |^SMTP recipient .* was refused", re.MULTILINE)
_REFUSED_MESSAGE = ("400", "413", "422")


class Failure(NamedTuple):
    cause: str
    risk: int = 0
    """How many of a message's `MOST_RISKS` the try uses up. A try that reached nobody repeats nothing."""


class Destination(Protocol):
    name: str

    def keys(self, salt: str) -> list[str]:
        """Names that stand for it in the record, its own first."""

    def send(self, alert: Alert) -> Failure | None: ...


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


def parse_destinations(urls: Iterable[str]) -> list[Destination]:
    for library in ("apprise", "urllib3"):  # Their warnings quote URLs.
        logging.getLogger(library).handlers = [logging.NullHandler()]
        logging.getLogger(library).propagate = False
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    return [each for number, url in enumerate(dict.fromkeys(urls), 1) for each in _recipients(number, url)]


def _recipients(number: int, url: str) -> Iterator["_Service"]:
    """Each recipient of a URL is a destination of its own, so that a refused one costs the others nothing."""
    whole = _instantiate(number, url)
    name = f"notification URL {number} ({whole.service_name})"
    for attribute in _RECIPIENT_LISTS:
        recipients = getattr(whole, attribute, None)
        if isinstance(recipients, list) and 1 < len(recipients) == len(whole):
            for place, recipient in enumerate(recipients, 1):
                single = _instantiate(number, url)
                setattr(single, attribute, [recipient])
                yield _Service(f"recipient {place} of {name}", [f"{url} {recipient}", url], single)
            return
    yield _Service(name, [url], whole)


def _instantiate(number: int, url: str) -> Any:
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(async_mode=False))
    if service is None:
        raise InvalidInputError(
            f"Apprise does not understand notification URL {number}. A plain webhook is "
            "json://HOST/PATH, or jsons://HOST/PATH with TLS."
        )
    # A service refuses a message that is too long for it, however often it is tried.
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.SPLIT
    if not re.search("[?&]cto=", url):
        service.socket_connect_timeout = _CONNECT_SECONDS
    if not re.search("[?&]rto=", url):
        service.socket_read_timeout = _ANSWER_SECONDS
    return service


class _Service:
    def __init__(self, name: str, secrets: list[str], service: Any) -> None:
        self.name = name
        self._secrets = secrets
        self._apprise = apprise.Apprise(service)

    def keys(self, salt: str) -> list[str]:
        """The hash is slow, since a URL can hold a weak password."""
        return [
            hashlib.pbkdf2_hmac("sha256", secret.encode(errors="replace"), salt.encode(), 100_000).hex()
            for secret in self._secrets
        ]

    def send(self, alert: Alert) -> Failure | None:
        kind = apprise.NotifyType.SUCCESS if alert.is_good_news else apprise.NotifyType.WARNING
        with self._apprise.notify(
            alert.body, alert.title, kind, body_format=apprise.NotifyFormat.TEXT, log_level=logging.DEBUG
        ) as outcome:
            if outcome:
                return None
            log = "\n".join(entry.message for entry in outcome.logs())
        if _PARTLY_SENT.search(log):
            return Failure("it took only a part, or refused some recipients", MOST_RISKS)
        if status := _STATUS.search(log):
            return Failure(f"it answered {status[1]}", int(status[1] in _REFUSED_MESSAGE))
        if _UNANSWERED.search(log):
            return Failure("it took the message and gave no answer", 1)
        return Failure("it is out of reach, or refused")
