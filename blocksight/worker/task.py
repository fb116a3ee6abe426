"""What the worker asks of a task."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import msgspec

NO_LOOPBACK = msgspec.Raw(b"null")


class Payload(msgspec.Struct, kw_only=True):
    """A message's JSON. A task's subclass adds its own fields."""

    loopback: msgspec.Raw = NO_LOOPBACK

    @property
    def rows(self) -> int:
        """How much of a batch this message takes up."""
        return 1


PayloadT = TypeVar("PayloadT", bound=Payload)
Answer = dict[str, Any]


class Task(Protocol[PayloadT]):
    queue: str
    payload_type: type[PayloadT]

    def check(self) -> None:
        """Raise TransientError if something that the work needs is unavailable.

        It is called every second, and after a failure, to tell an outage from a bad message.
        """
        ...

    def run(self, payloads: Sequence[PayloadT]) -> list[Answer]:
        """Return each message's reply, less its `loopback`. A message may come again.

        Raise UnavailableError or OverloadedError to make the messages wait, or InvalidInputError if one can
        never be done. After any other error, a time-out too, each message is tried alone.
        """
        ...
